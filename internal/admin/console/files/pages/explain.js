// Asks what would become of a publish, without making one.
import { ask } from '../api.js';
import { given, messageFields, messageOf, senderFields, senderKeys, senderOf } from '../compose.js';
import { h, update } from '../dom.js';
import { fateTable, verdict } from '../fates.js';
import { card, checkbox, empty, facts, failure, field, form, linkButton, muted, pageHead, select, valuesOf } from '../parts.js';
import { href, remember } from '../router.js';
import { table } from '../table.js';

/** @import { Visit } from '../router.js' */
/** @import { Explanation } from '../types.js' */

const askedKeys = [...senderKeys, 'protocol', 'anonymous'];

/** @param {Record<string, string>} params */
function senderDetails(params) {
  return senderFields('Sender, to apply policies', params, askedKeys, [
    field('Protocol', select('protocol', [['', 'Not given'], ['mqtt', 'MQTT'], ['stomp', 'STOMP']], params.protocol)),
    checkbox('Anonymous', { name: 'anonymous', checked: Boolean(params.anonymous) }),
  ]);
}

/** @param {[string, {value: unknown, source: string}][]} rows */
function attributeTable(rows) {
  return table('Attributes', [
    { title: 'Attribute', kind: 'main', cell: ([key]) => key },
    { title: 'Value', kind: 'wide', cell: ([, { value }]) => (typeof value === 'string' ? value || muted('–') : JSON.stringify(value)) },
    { title: 'From', kind: 'wide', cell: ([, { source }]) => source },
  ], rows, ([key]) => key);
}

/** @param {Explanation} e @param {Record<string, string>} values */
function explanation(e, values) {
  const { topic } = values;
  const attributes = Object.entries(e.attributes);
  const set = attributes.filter(([, a]) => a.source !== 'default');
  const defaults = attributes.filter(([, a]) => a.source === 'default');
  return [
    verdict(e, 'It would be accepted', 'It would be refused'),
    fateTable(e),
    attributes.length > 0 && card('Rules in force',
      facts([['Rule', e.rule], ['Connection policy', e.connection_policy], ['Messaging policy', e.policy]]),
      set.length > 0 && attributeTable(set),
      h('details', {}, h('summary', {}, `${defaults.length} attributes at their defaults`), attributeTable(defaults))),
    h('div', { class: 'actions', 'data-key': 'next' },
      linkButton('Trace this topic', href('trace', { filter: topic })),
      linkButton('Its dead letters', href('dead-letters', { topic })),
      linkButton('Publish a test', href('publish', given(values, ['topic', ...senderKeys])))),
  ];
}

/** @param {Visit} visit */
export function showExplain({ root, params, signal }) {
  const result = h('div', { class: 'stack', tabindex: -1 },
    h('div', { class: 'card' }, empty('Name a topic', 'You will see whether a message to it is accepted, who gets it, and which rules decide.')));
  let latest = 0;

  async function explain() {
    const values = valuesOf(question);
    const mine = ++latest;
    try {
      const answer = /** @type {Explanation} */ (await ask('/explain', { ...messageOf(values), ...senderOf(values), ...given(values, ['protocol']), anonymous: Boolean(values.anonymous) }, signal));
      if (mine === latest) update(result, explanation(answer, values));
    } catch (error) {
      if (mine === latest) update(result, failure(error));
    }
  }

  const question = form({ class: 'card stack' }, async () => {
    remember(given(valuesOf(question), ['topic', 'level', 'retain', ...askedKeys]), true); // bodies stay out of the browser's history
    await explain();
    result.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }, messageFields(params), senderDetails(params), h('button', { class: 'button primary' }, 'Explain'));
  root.append(pageHead('Explain', 'What would become of a message, and why. Nothing is sent.'), h('div', { class: 'workbench' }, question, result));
  if (params.topic) explain();
}
