// The latest value of each topic that has one.
import { bodyLine } from '../body.js';
import { changeButton } from '../change.js';
import { sheet } from '../dialog.js';
import { bytes } from '../format.js';
import { pagedList, pagesOf, searchField } from '../list.js';
import { messageDetails } from '../message.js';
import { name, opener, pageHead, when } from '../parts.js';
import { encodeQuery } from '../router.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Message } from '../types.js' */

/** A topic stands for all below it too. @param {string} search */
const filterOf = (search) => (!search || search.includes('#') ? search : `${search.replace(/\/$/, '')}/#`);

/** The topic goes in the query, since a browser would take the dots out of a path. @param {Message} m */
function clear(m) {
  return changeButton('Clear', {
    method: 'DELETE', route: `/retained${encodeQuery({ topic: m.topic })}`,
    question: {
      title: 'Clear this retained message?', subject: name(m.topic), verb: 'Clear',
      consequence: 'It is lost for good, so new subscribers get no value for the topic. Those that have it are not told.',
    },
  });
}

/** @type {Column<Message>[]} */
const columns = [
  { title: 'Topic', kind: 'main', cell: (m) => opener(name(m.topic), () => sheet('Retained message', messageDetails(m), clear(m))) },
  { title: 'Body', kind: 'wide', cell: bodyLine },
  { title: 'Published', cell: (m) => when(m.timestamp) },
  { title: 'Size', kind: 'number', cell: (m) => bytes(m.size) },
  { title: 'Actions', kind: 'actions', cell: clear },
];

/** @param {Visit} visit */
export function showRetained(visit) {
  visit.root.append(pageHead('Retained messages', 'The latest value of a topic, which each new subscriber gets.'), pagedList(visit, {
    noun: 'retained messages', source: pagesOf('/retained', ({ search }) => ({ filter: filterOf(search) })), keyOf: (m) => m.topic, columns: () => columns,
    filters: searchField(visit, 'Whole levels, as in plant/1 or plant/+/temp', 'Topic or filter'),
    none: ['No retained messages', 'A publish with the retain flag leaves one here.'],
  }).element);
}
