// Publishes a test message, and shows how each protocol sees it.
import { ask, change } from '../api.js';
import { bodyViewer } from '../body.js';
import { changing } from '../change.js';
import { given, messageFields, messageOf, senderFields, senderKeys, senderOf } from '../compose.js';
import { confirm } from '../dialog.js';
import { h, update } from '../dom.js';
import { fateTable, verdict } from '../fates.js';
import { clock } from '../format.js';
import { afterTyping, button, card, checkbox, empty, failure, field, fields, form, input, name, pageHead, select, valuesOf } from '../parts.js';
import { remember } from '../router.js';

/** @import { Visit } from '../router.js' */
/** @import { Publication, View } from '../types.js' */

const propertyLabels = { content_type: 'Content type', reply_to: 'Reply to', correlation_id: 'Correlation id', ttl: 'Time to live, as in 30s' };

/** @param {Record<string, string>} values */
function requestOf(values) {
  const { body, ...message } = messageOf(values);
  return { ...message, ...senderOf(values), ...given(values, ['protocol', ...Object.keys(propertyLabels)]), ...(values.base64 ? { body_base64: body.replaceAll(/\s/g, '') } : { body }) };
}

/** @param {View} view */
function viewCard(view) {
  const others = (view.fields ?? []).filter((f) => f.name !== 'destination' || f.value !== view.destination);
  return card(view.protocol,
    fields([{ name: 'destination', value: view.destination }, ...others].map((f) => [f.name, f.value])),
    bodyViewer(view), view.note && h('p', { class: 'aside' }, view.note));
}

/** @param {Publication} p @param {boolean} wasSent */
function report(p, wasSent) {
  const views = p.views ?? [];
  return [
    wasSent ? verdict(p, `Published at ${clock(Date.now())}`, 'Refused') : verdict(p, 'Not sent yet. It would be accepted', 'Not sent yet. It would be refused'),
    fateTable(p),
    views.length > 0 && h('h2', {}, 'How each protocol sees it'),
    h('div', { class: 'columns views' }, views.map(viewCard)),
  ];
}

/** @param {Visit} visit */
export function showPublish({ root, params, signal }) {
  const hint = () => h('div', { class: 'card' }, empty('Write a message', 'As you type, you see who would get it, and how it looks in MQTT, STOMP and JMS.'));
  const result = h('div', { class: 'stack', tabindex: -1 }, hint());
  let latest = 0;
  let isSending = false;
  /** What was last previewed or sent, so that a late preview never hides a result. */
  let shown = '';

  /** @param {boolean} sends */
  async function run(sends) {
    const values = valuesOf(draft);
    if (!sends && JSON.stringify(values) === shown) return;
    shown = JSON.stringify(values);
    const mine = ++latest;
    remember(given(values, ['topic', 'level', ...senderKeys]), false);
    if (!values.topic) return update(result, hint());
    try {
      const answer = /** @type {Publication} */ (await (sends ? change('POST', '/publish', requestOf(values)) : ask('/preview', requestOf(values), signal)));
      if (mine === latest) update(result, report(answer, sends));
    } catch (error) {
      if (mine === latest) update(result, failure(error));
    }
  }

  async function publish() {
    const { retain, topic, body } = valuesOf(draft);
    const consequence = `The value that is retained there now, if any, is ${body ? 'replaced' : 'cleared'} for good.`;
    if (isSending || (retain && !(await confirm({ title: 'Publish and retain?', subject: name(topic), consequence, verb: 'Publish' })))) return;
    isSending = true;
    await run(true);
    isSending = false;
    result.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }

  /** @type {HTMLFormElement} */
  const draft = form({ class: 'card stack', oninput: afterTyping(() => run(false), signal) }, () => run(false),
    messageFields(params),
    field('Sent as', select('protocol', [['mqtt', 'An MQTT device would'], ['stomp', 'A STOMP application would']])),
    h('details', {}, h('summary', {}, 'More properties'), h('div', { class: 'stack' },
      Object.entries(propertyLabels).map(([key, label]) => field(label, input({ name: key }))),
      checkbox('The body is base64, for bytes', { name: 'base64' }))),
    senderFields('Sender, if policies ask for one', params),
    // Not the form's own button, so that Enter in a text box sends nothing.
    button('Publish', () => draft.reportValidity() && publish(), { class: 'button primary', ...changing() }));
  root.append(pageHead('Test publish', 'Sends a real message, which real subscribers get.'), h('div', { class: 'workbench' }, draft, result));
  if (params.topic) run(false);
}
