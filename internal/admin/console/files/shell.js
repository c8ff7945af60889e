// What surrounds every page: the navigation, the gateway's state, the theme and the token.
import { APIError, hasToken, reasonOf } from './api.js';
import { closeDialogs } from './dialog.js';
import { h, update } from './dom.js';
import { capital, clock, compact } from './format.js';
import { icon } from './icons.js';
import { showClients } from './pages/clients.js';
import { showCluster } from './pages/cluster.js';
import { showDeadLetters } from './pages/dead-letters.js';
import { showExplain } from './pages/explain.js';
import { showLinks } from './pages/links.js';
import { showOverview } from './pages/overview.js';
import { showPauses } from './pages/pauses.js';
import { showPublish } from './pages/publish.js';
import { showRetained } from './pages/retained.js';
import { showQueues, showSubscriptions } from './pages/subscriptions.js';
import { showTrace } from './pages/trace.js';
import { badge, button, empty, notice, pageHead } from './parts.js';
import { mayChange, onPulse, pulse } from './pulse.js';
import { current, href } from './router.js';
import { setTheme, theme, themes } from './theme.js';
import { toasts } from './toast.js';

/** @import { Icon } from './icons.js' */
/** @import { Visit } from './router.js' */
/** @import { Overview } from './types.js' */
/** @typedef {{path: string, title: string, icon: Icon, show: (visit: Visit) => void, group?: string, tally?: (o: Overview) => number}} Page */

/** A group is named by its first page. @type {Page[]} */
const pages = [
  { path: '', title: 'Overview', icon: 'overview', show: showOverview, tally: (o) => o.attention.length + o.attention_more },
  { path: 'trace', title: 'Live trace', icon: 'trace', show: showTrace, group: 'Find a message' },
  { path: 'explain', title: 'Explain', icon: 'explain', show: showExplain },
  { path: 'publish', title: 'Test publish', icon: 'publish', show: showPublish },
  { path: 'dead-letters', title: 'Dead letters', icon: 'letter', show: showDeadLetters, tally: (o) => o.backlog.dead_letters },
  { path: 'clients', title: 'Clients', icon: 'clients', show: showClients, group: 'Manage' },
  { path: 'subscriptions', title: 'Subscriptions', icon: 'subscriptions', show: showSubscriptions },
  { path: 'queues', title: 'Queues', icon: 'queues', show: showQueues },
  { path: 'retained', title: 'Retained', icon: 'retained', show: showRetained },
  { path: 'pauses', title: 'Pauses', icon: 'pause', show: showPauses },
  { path: 'links', title: 'Links', icon: 'links', show: showLinks },
  { path: 'cluster', title: 'Cluster', icon: 'cluster', show: showCluster },
];

/** @param {Visit} visit */
function showNoPage({ root }) {
  root.append(pageHead('No such page', null), empty('The console has no page at this address', h('a', { href: href('') }, 'Go to the overview')));
}

function navigation() {
  return pages.map((page) => {
    const tally = pulse.overview && page.tally?.(pulse.overview);
    return [
      page.group && h('p', {}, page.group),
      h('a', { href: href(page.path), 'aria-current': page.path === current().page && 'page' },
        icon(page.icon), h('span', {}, page.title), tally ? h('span', { class: 'tally' }, compact(tally)) : null),
    ];
  });
}

function outage() {
  const { error, overview } = pulse;
  if (!error) return null;
  const isRecovering = error instanceof APIError && error.status === 503;
  return notice(isRecovering ? 'warning' : 'critical', h('strong', {}, `${capital(reasonOf(error))}.`),
    ` The console keeps trying.${overview ? ` What it shows is from ${clock(overview.time)}.` : ''}`);
}

/** @param {() => void} signOut @param {() => void} redraw */
function footer(signOut, redraw) {
  const { error, overview } = pulse;
  /** @param {string} name */
  const choose = (name) => {
    setTheme(name);
    redraw();
  };
  return [
    h('p', { class: 'state' }, badge(error ? 'critical' : 'good', error ? 'No answer' : 'Live'), !mayChange() && badge('plain', 'Read-only'),
      overview && h('span', { class: 'muted' }, overview.version)),
    h('div', { class: 'actions' },
      h('div', { class: 'switch', role: 'group', 'aria-label': 'Theme' }, themes.map((name) => button(icon(name), () => choose(name),
        { class: false, title: `${capital(name)} theme`, 'aria-label': `${capital(name)} theme`, 'aria-pressed': String(name === theme()) }))),
      hasToken() && button('Sign out', signOut, { class: 'button quiet' })),
  ];
}

/** The key / goes to the page's first text box. @param {KeyboardEvent} event */
function focusSearch(event) {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof Element && event.target.closest('input, textarea, select, dialog')) return;
  const box = document.querySelector('main input:is([type=search], [type=text])');
  if (box instanceof HTMLInputElement) {
    event.preventDefault();
    box.focus();
  }
}

/** @param {AbortSignal} signal @param {() => void} signOut */
export function showShell(signal, signOut) {
  const nav = h('nav', { 'aria-label': 'Pages', onclick: () => openMenu(false) });
  const foot = h('footer');
  const banner = h('div', { class: 'banner' });
  const root = h('div', { class: 'stack' });
  const main = h('main', { tabindex: -1 }, banner, root);
  const menu = button(icon('menu'), () => openMenu(menu.ariaExpanded !== 'true'), { class: 'button quiet menu', 'aria-label': 'Menu', 'aria-expanded': 'false' });
  let visit = new AbortController();
  let couldChange = mayChange();

  /** @param {boolean} isOpen */
  function openMenu(isOpen) {
    menu.ariaExpanded = String(isOpen);
  }

  function draw() {
    update(nav, navigation());
    update(foot, footer(signOut, draw));
    update(banner, outage());
    if (couldChange !== mayChange()) showPage();
  }

  function showPage() {
    visit.abort();
    visit = new AbortController();
    couldChange = mayChange();
    closeDialogs();
    const { page: path, params } = current();
    const page = pages.find((p) => p.path === path);
    document.title = `${page?.title ?? 'No such page'} · Pontoon`;
    openMenu(false);
    root.replaceChildren();
    (page?.show ?? showNoPage)({ root, params, signal: AbortSignal.any([signal, visit.signal]) });
    draw();
  }

  toasts.replaceChildren();
  document.body.replaceChildren(
    h('a', { class: 'skip', href: '#/', onclick: (event) => { event.preventDefault(); main.focus(); } }, 'Skip to the content'),
    h('header', { class: 'side' },
      h('a', { class: 'brand', href: href('') }, h('img', { src: 'console/logo.svg', alt: '', width: 28, height: 28 }), 'Pontoon'), menu, nav, foot),
    main, toasts);
  window.addEventListener('hashchange', () => {
    showPage();
    window.scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }, { signal });
  document.addEventListener('keydown', focusSearch, { signal });
  onPulse(draw, signal);
  showPage();
}
