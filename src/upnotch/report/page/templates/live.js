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

// Returns the element that the reader has scrolled to, or null at the top of the page.
function scrollAnchor() {
  if (!scrollY) return null;
  const panelHeight = document.querySelector("aside").offsetHeight;
  return document.elementFromPoint(innerWidth / 2, panelHeight + ANCHOR_OFFSET_PIXELS)?.closest("[id]");
}

// Brings the element with this id in line with the one in `html`, and leaves the reader where they were.
function update(id, html) {
  const focused = document.activeElement;
  const beingRead = [focused, ...document.querySelectorAll("details[open]")].filter((node) => node.checkVisibility());
  const anchor = scrollAnchor();
  const anchorTop = anchor?.getBoundingClientRect().top;

  const fresh = new DOMParser().parseFromString(html, "text/html");
  const leftOver = [];
  patch(document.getElementById(id), fresh.getElementById(id), leftOver);
  for (const { parent, node } of leftOver) {
    if (node.parentNode === parent) node.remove();
  }
  if (fresh.title) document.title = fresh.title;

  // A keep that is being read may have moved among the smaller ones, which are folded away.
  for (const node of beingRead) node.closest(".more > details")?.parentNode.setAttribute("open", "");
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
}

// Sends a request with the token that is in the page's own address.
async function request(path, options) {
  const response = await fetch(path + location.search, options);
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function poll() {
  if (isPolling || document.hidden) return;
  isPolling = true;
  try {
    const now = await (await request("/now")).json();
    if (now.html !== shownPanel) {
      shownPanel = now.html;
      update("now", now.html);
    }
    if (now.version !== shownVersion) {
      update("main", await (await request("/")).text());
      shownVersion = now.version;
    }
    document.getElementById("lost").hidden = true;
  } catch {
    document.getElementById("lost").hidden = false;
  }
  isPolling = false;
}

// The button's value is "stop" or "resume". The header shows the server that the request comes from its own page.
document.addEventListener("click", ({ target }) => {
  if (target.id !== "stop") return;
  request(`/${target.value}`, { method: "POST", headers: { "X-Upnotch": "1" } }).then(poll, poll);
});
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MILLISECONDS);
poll();
