// Browses, replays and purges dead letters.
import { get } from '../api.js';
import { bodyLine } from '../body.js';
import { changeButton, changing } from '../change.js';
import { sheet } from '../dialog.js';
import { h, update } from '../dom.js';
import { count, plural, shorten } from '../format.js';
import { pagedList, pagesOf } from '../list.js';
import { messageDetails } from '../message.js';
import { backlogHref } from '../names.js';
import { aside, badge, failure, field, input, muted, name, opener, pageHead, select, when } from '../parts.js';
import { pulse } from '../pulse.js';

/** @import { Filters } from '../list.js' */
/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Message } from '../types.js' */

/** @param {string} label @param {object} body @param {string} what @param {string} [subject] */
function purge(label, body, what, subject) {
  return changeButton(label, {
    method: 'POST', route: '/dead-letters/purge', body,
    question: { title: `Purge ${what}?`, subject: subject && name(subject), consequence: 'What is purged is lost for good, and cannot be replayed.', verb: 'Purge' },
  });
}

/** @param {string} label @param {object} body */
const replay = (label, body) => changeButton(label, { method: 'POST', route: '/dead-letters/replay', body });

/** @param {Message} m @param {string} queue */
function actionsOn(m, queue) {
  const body = { ids: [m.id], queue };
  return [replay('Replay', body), purge('Purge', body, 'this dead letter', m.topic)];
}

/** @param {Filters} filters */
function actionsOnAll(filters) {
  const { queue, ...picks } = filters;
  const said = Object.entries(filters).flatMap(([key, value]) => (value ? [`${key} ${shorten(value, 60)}`] : [])).join(', ');
  const isAll = !Object.values(picks).some(Boolean);
  const body = { ...filters, all: isAll };
  const what = isAll ? 'all dead letters' : 'all matching dead letters';
  const subject = said ? `With ${said}, on every page` : `${count(pulse.overview?.backlog.dead_letters ?? 0)} just now, on every page`;
  const suffix = isAll ? 'all' : 'all matching';
  return [
    changeButton(`Replay ${suffix}`, {
      method: 'POST', route: '/dead-letters/replay', body,
      question: { title: `Replay ${what}?`, subject, consequence: 'Each goes back to the subscription that missed it, if that has room.', verb: 'Replay', isHarmless: true },
    }),
    purge(`Purge ${suffix}`, body, what, subject),
  ];
}

/** A list has only the start of a long body. @param {Message} m @param {string} queue */
async function showLetter(m, queue) {
  const { body, signal } = sheet('Dead letter', messageDetails(m), actionsOn(m, queue));
  if (!m.truncated) return;
  try {
    const whole = /** @type {Message} */ (await get(`/dead-letters/${encodeURIComponent(m.id)}`, { queue }, signal));
    update(body, messageDetails(whole));
  } catch (error) {
    body.prepend(failure(error));
  }
}

/** @param {Record<string, string>} params */
function filterFields(params) {
  const reasons = new Set([...Object.keys(pulse.overview?.dead_lettered ?? {}), params.reason].filter(Boolean));
  return [
    field('Topic or filter', input({ type: 'search', name: 'topic', value: params.topic, placeholder: 'plant/# or /queue/orders' })),
    field('Missed by', input({ type: 'search', name: 'subscription', value: params.subscription, placeholder: 'Id, name or client id' })),
    field('Reason', select('reason', [['', 'Any'], ...[...reasons].map((r) => /** @type {[string, string]} */ ([r, r]))], params.reason)),
    field('Error queue', input({ type: 'search', name: 'queue', value: params.queue, placeholder: 'The dead-letter queue' })),
  ];
}

/** @param {Visit} visit */
export function showDeadLetters(visit) {
  /** The ids that are ticked. Only those in sight count, so nothing unseen is purged. @type {Set<string>} */
  let picked = new Set();

  /** @param {string} label @param {Message[]} rows */
  function tick(label, rows) {
    const checked = rows.every((m) => picked.has(m.id));
    function onchange() {
      for (const { id } of rows) picked[checked ? 'delete' : 'add'](id);
      list.redraw();
    }
    return h('input', { type: 'checkbox', 'aria-label': label, checked, onchange, ...changing() });
  }

  /** @param {Message[]} rows @param {Filters} filters */
  function tools(rows, filters) {
    picked = new Set(rows.map((m) => m.id).filter((id) => picked.has(id)));
    if (picked.size === 0) return [muted('Oldest first'), h('div', { class: 'actions', 'data-key': 'all' }, actionsOnAll(filters))];
    const body = { ids: [...picked], queue: filters.queue };
    return [
      h('span', {}, `${count(picked.size)} selected`),
      h('div', { class: 'actions', 'data-key': 'picked' }, replay('Replay selected', body), purge('Purge selected', body, plural(picked.size, 'dead letter'))),
    ];
  }

  /** @param {Message[]} rows @param {Filters} filters @returns {Column<Message>[]} */
  const columns = (rows, { queue }) => [
    { title: 'Select', kind: 'pick', head: tick('Select this page', rows), cell: (m) => tick(`Select ${shorten(m.topic, 60)}`, [m]) },
    { title: 'Message', kind: 'main', cell: (m) => [opener(name(m.topic), () => showLetter(m, queue)), aside(bodyLine(m))] },
    { title: 'Reason', kind: 'wide', cell: (m) => [badge('critical', m.reason ?? 'none'), m.detail && aside(name(m.detail))] },
    { title: 'Missed by', kind: 'wide', cell: (m) => (m.subscription ? h('a', { href: backlogHref(m.subscription) }, name(m.subscription)) : muted('–')) },
    { title: 'Given up', cell: (m) => when(m.time) },
    { title: 'Actions', kind: 'actions', cell: (m) => actionsOn(m, queue) },
  ];

  const list = pagedList(visit, {
    noun: 'dead letters', source: pagesOf('/dead-letters'), keyOf: (m) => m.id, columns, tools, filters: filterFields(visit.params),
    none: ['No dead letters', 'A message that a subscriber has no room for, or keeps failing on, waits here to be replayed.'],
  });
  visit.root.append(pageHead('Dead letters', 'Messages that a subscriber could not take or process. A replay hands them back to it alone.'), list.element);
}
