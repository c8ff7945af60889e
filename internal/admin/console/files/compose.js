// The fields that describe a message and its sender, which explain and the test publish share.
import { h } from './dom.js';
import { checkbox, field, input, select } from './parts.js';

/** @type {Record<string, {label: string, fields: object}>} */
const levels = {
  1: { label: 'Persistent (QoS 1)', fields: { qos: 1 } },
  2: { label: 'Persistent, once (QoS 2)', fields: { qos: 2 } },
  guaranteed: { label: 'Guaranteed, not persistent', fields: { qos: 0, transport: 'guaranteed' } },
  direct: { label: 'Direct (QoS 0)', fields: { qos: 0 } },
};

/** @param {Record<string, string>} values */
export function messageFields(values) {
  return [
    field('Topic or queue', input({ name: 'topic', value: values.topic, required: true, placeholder: 'plant/1/temp or /queue/orders' })),
    field('Service level', select('level', Object.entries(levels).map(([key, { label }]) => [key, label]), values.level)),
    checkbox('Retain', { name: 'retain', checked: Boolean(values.retain) }),
    field('Headers', h('textarea', { name: 'headers', rows: 2, spellcheck: 'false', placeholder: 'unit: boiler' }), 'One on each line, as name: value'),
    field('Body', h('textarea', { name: 'body', rows: 4, spellcheck: 'false', placeholder: '{"celsius": 21}' })),
  ];
}

/** @param {string} text */
function parseHeaders(text) {
  const pairs = text.split(/\r?\n/).filter((line) => line.trim()).map((line) => {
    const colon = line.indexOf(':');
    if (colon < 1) throw new Error(`the header "${line}" is not written as name: value`);
    return [line.slice(0, colon).trim(), line.slice(colon + 1).trimStart()];
  });
  const headers = Object.fromEntries(pairs);
  if (Object.keys(headers).length < pairs.length) throw new Error('two headers have the same name');
  return headers;
}

/** The API's fields for the values of messageFields. It throws if they are not valid. @param {Record<string, string>} values */
export function messageOf({ topic, level, retain, headers, body }) {
  return { topic, ...levels[level].fields, retain: Boolean(retain), headers: parseHeaders(headers), body };
}

const senderLabels = { client_id: 'Client id', user: 'User', groups: 'Groups, with commas', common_name: 'Certificate’s common name', address: 'IP address', listener: 'Listener' };
export const senderKeys = Object.keys(senderLabels);

/**
 * A section that is folded unless one of its fields has a value.
 * @param {string} title @param {Record<string, string>} values @param {string[]} keys @param {HTMLElement[]} further
 */
export function senderFields(title, values, keys = senderKeys, further = []) {
  return h('details', { open: keys.some((key) => values[key]) }, h('summary', {}, title),
    h('div', { class: 'stack' }, Object.entries(senderLabels).map(([key, label]) => field(label, input({ name: key, value: values[key] }))), further));
}

/** The API's fields for the values of senderFields. @param {Record<string, string>} values */
export const senderOf = (values) => ({ ...given(values, senderKeys), groups: values.groups.split(',').map((g) => g.trim()).filter(Boolean) });

/** Those of some values that are not empty. @param {Record<string, string>} values @param {string[]} names */
export const given = (values, names) => Object.fromEntries(names.filter((name) => values[name]).map((name) => [name, values[name]]));
