// Keeps the dashboard up to date. Every second it asks the server for the panel of what is running, and it fetches the
// whole page whenever that has changed. It changes only what differs, so that the focus, the selection, the scroll
// position and whatever the reader has opened all stay.
"use strict";

const POLL_MILLISECONDS = 1000;
// The element this far below the panel is held in place on the screen while the page changes around it.
const ANCHOR_OFFSET_PIXELS = 20;

let shownVersion = null;
let shownPanel = null;
let isPolling = false;

// Makes the node `old` look like `fresh`. Nodes that have no place any more are added to `leftOver`, each with its
// parent. They are not removed yet, since another list on the page may still take them.
function patch(old, fresh, leftOver) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.localName === "details") fresh.open = old.open;
  if (old.isEqualNode(fresh)) return;
  patchAttributes(old, fresh);
  patchChildren(old, fresh, leftOver);
}

function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Walks through both lists of children. `next` is the first old child that has not been dealt with.
function patchChildren(old, fresh, leftOver) {
  const wantedIds = new Set([...fresh.children].map((child) => child.id));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    while (next?.id && !wantedIds.has(next.id)) {
      leftOver.push({ parent: old, node: next });
      next = next.nextSibling;
    }
    const match = counterpart(child, next);
    if (match?.nodeName === child.nodeName) {
      if (match === next) next = next.nextSibling;
      else old.insertBefore(match, next);
      patch(match, child, leftOver);
    } else {
      if (child.id && match) leftOver.push({ parent: match.parentNode, node: match });
      // The new node starts empty, so that its children can be taken from elsewhere on the page.
      const empty = old.insertBefore(child.cloneNode(false), next);
      patch(empty, child, leftOver);
    }
  }
  for (; next; next = next.nextSibling) leftOver.push({ parent: old, node: next });
}

// Returns the node on the page that a fresh child stands for: the one with its id, or the next if neither has an id.
function counterpart(child, next) {
  if (child.id) return document.getElementById(child.id);
  return next?.id ? null : next;
}

// Returns how much of the screen's top the panel covers. On a phone it scrolls away with the page.
function coveredHeight() {
  return Math.max(0, document.querySelector("aside").getBoundingClientRect().bottom);
}

// Returns the element that the reader has scrolled to, or null at the top of the page.
function scrollAnchor() {
  if (!scrollY) return null;
  return document.elementFromPoint(innerWidth / 2, coveredHeight() + ANCHOR_OFFSET_PIXELS)?.closest("[id]");
}

// Brings the element with this id in line with the one in `html`, and leaves the reader where they were.
function update(id, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  if (fresh.title) document.title = fresh.title;
  const [shown, wanted] = [document, fresh].map((page) => page.getElementById(id));
  if (shown.dataset.run !== wanted.dataset.run) {
    // Nothing that the reader has opened in one run means anything in another.
    shown.replaceWith(wanted);
    scrollTo(0, 0);
    return;
  }
  const focused = document.activeElement;
  const beingRead = [focused, ...document.querySelectorAll("details[open]")].filter((node) => node.checkVisibility());
  const anchor = scrollAnchor();
  const anchorTop = anchor?.getBoundingClientRect().top;

  const leftOver = [];
  patch(shown, wanted, leftOver);
  for (const { parent, node } of leftOver) {
    if (node.parentNode === parent) node.remove();
  }

  // An experiment that is being read may have moved among the smaller or earlier ones, which are folded away.
  for (const node of beingRead) node.closest(".more > :not(summary)")?.parentNode.setAttribute("open", "");
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  // The browser then keeps whatever gets the focus, or is linked to, clear of the panel.
  document.documentElement.style.setProperty("--panel", `${document.querySelector("aside").offsetHeight}px`);
}

// Sends a request with the token, and any tag, that are in the page's own address.
async function request(path, options, query = "") {
  const response = await fetch(path + location.search + query, options);
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function poll() {
  if (isPolling || document.hidden) return;
  isPolling = true;
  try {
    const now = await (await request("/now")).json();
    // Both parts are fetched before either is shown, so that one run's panel never stands over another's page.
    if (now.version !== shownVersion) update("main", await (await request("/")).text());
    if (now.html !== shownPanel) update("now", now.html);
    [shownVersion, shownPanel] = [now.version, now.html];
    document.getElementById("lost").hidden = true;
  } catch {
    document.getElementById("lost").hidden = false;
  }
  isPolling = false;
}

// The header shows the server that a request comes from its own page. Stop's value names the night that it is meant for.
document.addEventListener("click", ({ target }) => {
  if (target.id !== "stop" && target.id !== "resume") return;
  const options = { method: "POST", headers: { "X-Upnotch": "1" } };
  request(`/${target.id}`, options, `&night=${target.value}`).then(poll, poll);
});
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MILLISECONDS);
poll();
