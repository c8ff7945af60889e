// Pauses and resumes destinations.
import { carryOut, changeButton, changing } from '../change.js';
import { h } from '../dom.js';
import { itemsOf, pagedList, searchField, slicesOf } from '../list.js';
import { badge, field, form, input, name, pageHead, select, valuesOf } from '../parts.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Pause } from '../types.js' */

/** @type {Record<string, string>} */
const effects = {
  consumption: 'Delivery stops. Messages pile up until you resume, or until there is no room.',
  production: 'New messages are refused until you resume. Direct ones are lost.',
  insertion: 'New messages are refused, and delayed ones stay invisible, until you resume. Direct ones are lost.',
};

/** @type {Column<Pause>[]} */
const columns = [
  { title: 'Destination', kind: 'main', cell: (p) => name(p.destination) },
  { title: 'Paused', kind: 'wide', cell: (p) => p.paused.map((activity) => [badge('warning', activity), ' ']) },
  { title: 'Actions', kind: 'actions', cell: ({ destination }) => changeButton('Resume', { method: 'POST', route: '/resume', body: { destination } }) },
];

/** @param {string | undefined} value */
function pauseForm(value) {
  function submit() {
    const { destination, what } = valuesOf(element);
    const question = { title: `Pause ${what}?`, subject: name(destination), consequence: `${effects[what]} A topic stands for all below it.`, verb: 'Pause' };
    carryOut({ method: 'POST', route: '/pause', body: { destination, what }, question });
  }
  const element = form({ class: 'card filters', 'aria-label': 'Pause a destination' }, submit,
    field('Topic or queue', input({ name: 'destination', value, required: true, placeholder: 'plant/1 or /queue/orders' })),
    field('Activity', select('what', [['consumption', 'Consumption: stop delivering'], ['production', 'Production: refuse new messages'], ['insertion', 'Insertion: also hold delayed ones']])),
    h('button', { class: 'button primary', ...changing() }, 'Pause'));
  return element;
}

/** @param {Visit} visit */
export function showPauses(visit) {
  visit.root.append(
    pageHead('Pauses', 'What operators have paused. A pause survives a restart. Explain also shows what the configuration pauses.'),
    pauseForm(visit.params.destination),
    pagedList(visit, {
      noun: 'pauses', source: slicesOf(itemsOf('/pauses'), (/** @type {Pause} */ p) => p.destination), keyOf: (p) => p.destination, columns: () => columns,
      filters: searchField(visit, 'Destination'),
      none: ['Nothing is paused', 'No operator has stopped a topic or a queue.'],
    }).element);
}
