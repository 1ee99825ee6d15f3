"use strict";
let version = null, panel = null, isBusy = false;
const gone = [];

// Changes only what differs, so that focus, selection and what the reader has opened all stay.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.localName === "details") fresh.open = old.open;
  if (old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const wanted = new Set([...fresh.children].map((child) => child.id));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    // Step over what has gone. It is removed below, unless another list has taken it by then.
    while (next?.id && !wanted.has(next.id)) {
      gone.push([old, next]);
      next = next.nextSibling;
    }
    const match = child.id ? document.getElementById(child.id) : next?.id ? null : next;
    if (match?.nodeName === child.nodeName) {
      if (match === next) next = next.nextSibling;
      else old.insertBefore(match, next);
      patch(match, child);
    } else {
      if (child.id && match) gone.push([match.parentNode, match]);
      const empty = old.insertBefore(child.cloneNode(false), next);
      patch(empty, child);
    }
  }
  for (; next; next = next.nextSibling) gone.push([old, next]);
}

function update(id, html) {
  const focused = document.activeElement;
  const read = [focused, ...document.querySelectorAll("details[open]")].filter((node) => node.checkVisibility());
  const top = document.querySelector("aside").offsetHeight;
  const anchor = scrollY && document.elementFromPoint(innerWidth / 2, top + 20)?.closest("[id]");
  const before = anchor && anchor.getBoundingClientRect().top;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  patch(document.getElementById(id), fresh.getElementById(id));
  for (const [parent, node] of gone.splice(0)) if (node.parentNode === parent) node.remove();
  if (fresh.title) document.title = fresh.title;
  // A keep that is being read may have moved among the smaller ones.
  for (const node of read) node.closest(".more > details")?.parentNode.setAttribute("open", "");
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

async function ask(path, options) {
  const answer = await fetch(path + location.search, options);
  if (!answer.ok) throw new Error(answer.statusText);
  return answer;
}

async function poll() {
  if (isBusy || document.hidden) return;
  isBusy = true;
  try {
    const now = await (await ask("/now")).json();
    if (now.html !== panel) update("now", (panel = now.html));
    if (now.version !== version) update("main", await (await ask("/")).text());
    version = now.version;
    document.getElementById("lost").hidden = true;
  } catch {
    document.getElementById("lost").hidden = false;
  }
  isBusy = false;
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "stop") ask(`/${target.value}`, { method: "POST", headers: { "X-Upnotch": "1" } }).then(poll, poll);
});
document.addEventListener("visibilitychange", poll);
setInterval(poll, 1000);
poll();
