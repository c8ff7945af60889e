// The details of a held message, a retained one or a dead letter.
import { bodyViewer } from './body.js';
import { h } from './dom.js';
import { moment, words } from './format.js';
import { backlogHref } from './names.js';
import { badge, facts, fields } from './parts.js';

/** @import { Message } from './types.js' */

/** @param {Message} m */
export function messageDetails(m) {
  return [
    facts([
      ['Reason', m.reason && [badge('critical', m.reason), ' ', m.detail]],
      ['Missed by', m.subscription && h('a', { href: backlogHref(m.subscription) }, m.subscription)],
      ['Given up', m.time && moment(m.time)],
      ['Attempts', m.attempts],
      ['Topic', m.topic],
      ['Publisher', m.publisher],
      ['Published', moment(m.timestamp)],
      ['Persistent', m.persistent ? 'yes' : 'no'],
      ['State', words(m.state)],
      ['Deliveries', !m.reason && m.state && m.deliveries],
      ['Member', m.member],
      ['Message id', m.message_id],
    ]),
    h('h3', {}, 'Body'), bodyViewer(m),
    h('h3', {}, 'Headers'), fields(Object.entries(m.headers)),
  ];
}
