"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

function reweigh() {
  const panel = document.getElementById("scores");
  const sliders = all("input[type=range]", panel);
  const sum = sliders.reduce((total, slider) => total + slider.valueAsNumber, 0);
  const weights = sliders.map((slider) => (sum ? (100 * slider.valueAsNumber) / sum : 0));
  all(".share", panel).forEach((share, at) => (share.textContent = `${Math.round(weights[at])}%`));
  const totals = all(".score", panel).map((row) => {
    let total = 0;
    all("[data-share]", row).forEach((bar, at) => {
      const width = bar.dataset.share * weights[at];
      bar.setAttribute("x", total);
      bar.setAttribute("width", width);
      total += width;
    });
    row.querySelector(".total").textContent = +total.toFixed(1);
    return { option: row.dataset.option, total };
  });
  const [best, ...rest] = totals.sort((one, other) => other.total - one.total);
  const rival = rest.find((each) => each.option !== best.option);
  const lead = rival ? +(best.total - rival.total).toFixed(1) : null;
  const changed = best.option !== panel.dataset.top;
  const verdict = document.getElementById("verdict");
  verdict.classList.toggle("changed", changed || lead === 0);
  verdict.textContent =
    lead === 0
      ? `${best.option} and ${rival.option} tie for the top score.`
      : `${changed ? "With these weights" : "No change:"} ${best.option} has the top score${lead ? `, by ${lead}` : ""}.`;
}

document.addEventListener("input", (event) => event.target.type === "range" && reweigh());
document.addEventListener("reset", () => setTimeout(reweigh));

// A call's prompt is fetched when it is opened, since a run's prompts together can be megabytes.
async function load(details) {
  const response = await fetch(details.dataset.load).catch(() => null);
  if (!response?.ok) return;
  const fresh = parsed(await response.text()).querySelector(".exchange");
  const shown = details.querySelector(".exchange");
  if (shown) update(shown, fresh);
  else details.append(fresh);
}
document.addEventListener("toggle", ({ target }) => target.open && target.dataset.load && load(target), true);

// What makes an element of the page and one of its next version the same element.
function identity(element) {
  const heading = element.querySelector(":scope > :is(summary, h2, h4)");
  return element.id || [element.tagName, element.className, heading?.textContent].join();
}

// Changes only what differs, so the reader keeps what they have opened, typed, focused and scrolled to.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.matches("textarea, input:not([type=hidden])")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  if (shown.dataset.load) update(shown.querySelector("summary"), fresh.querySelector("summary"));
  else updateChildren(shown, fresh);
}

function updateChildren(shown, fresh) {
  const unmatched = new Map();
  for (const child of shown.children) {
    if (!unmatched.has(identity(child))) unmatched.set(identity(child), []);
    unmatched.get(identity(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = child instanceof Element && unmatched.get(identity(child))?.shift();
    if (twin) update(twin, child);
    return twin || child;
  });
  const kept = new Set(wanted);
  for (const child of [...shown.childNodes]) if (!kept.has(child)) child.remove();
  // An element that is moved loses its scroll position and focus, so one that is in its place stays.
  let next = shown.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

function showNewVersion(main, fresh) {
  if (main.dataset.status !== fresh.dataset.status) {
    document.getElementById("announcer").textContent = fresh.querySelector("h1").textContent;
  }
  update(main, fresh);
  all("details[data-load][open]").forEach(load);
  if (all("input[type=range]").some((slider) => slider.value !== slider.defaultValue)) reweigh();
}

let isSending = false;
document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  if (isSending) event.preventDefault();
  isSending = true;
});
// The second half of a double click may land on the next page, where another button has taken the first one's place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
window.addEventListener("pageshow", () => (isSending = false));

async function follow() {
  const main = document.getElementById("main");
  const seen = new URLSearchParams({ seen: main.dataset.version, alert: !!main.querySelector("[role=alert]") });
  try {
    const response = document.hidden ? null : await fetch(`${main.dataset.source}&${seen}`);
    if (response?.status === 200) showNewVersion(main, parsed(await response.text()).getElementById("main"));
    document.body.classList.toggle("cut-off", response?.status >= 400);
  } catch {
    document.body.classList.add("cut-off");
  }
  setTimeout(follow, 1000);
}

if (document.getElementById("main").dataset.source) {
  // After a refused form, reloading would otherwise send it again, and bring its error back.
  history.replaceState(null, "", location.href);
  setTimeout(follow, 500);
}
