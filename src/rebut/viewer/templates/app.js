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
document.addEventListener("toggle", async ({ target }) => {
  if (!target.open || !target.dataset.load || target.querySelector(".exchange")) return;
  const response = await fetch(target.dataset.load);
  if (response.ok) target.append(...parsed(await response.text()).body.children);
}, true);

// Brings in the new page, and keeps what the reader has opened, typed and focused.
function replaceWith(fresh) {
  const main = document.getElementById("main");
  const name = (details) => details.id || details.querySelector("summary").textContent;
  const opened = new Map(all("details", main).map((details) => [name(details), details.open]));
  const focused = document.activeElement;
  const focusedName = focused.tagName === "SUMMARY" ? name(focused.parentElement) : null;
  for (const field of all("input[id], textarea[id]", main)) {
    const twin = fresh.querySelector(`#${CSS.escape(field.id)}`);
    if (twin) twin.replaceWith(field);
  }
  for (const details of all("details", fresh)) details.open = opened.get(name(details)) ?? details.open;
  main.replaceWith(fresh);
  const summary = all("details", fresh).find((details) => name(details) === focusedName)?.querySelector("summary");
  (focused.isConnected ? focused : summary)?.focus({ preventScroll: true });
  if (all("input[type=range]").some((slider) => slider.value !== slider.defaultValue)) reweigh();
  if (main.dataset.status !== fresh.dataset.status) {
    document.getElementById("announcer").textContent = fresh.querySelector("h1").textContent;
  }
}

async function follow() {
  const { source, version } = document.getElementById("main").dataset;
  if (!source) return;
  try {
    const response = document.hidden ? null : await fetch(`${source}&seen=${encodeURIComponent(version)}`);
    if (response?.status === 200) replaceWith(parsed(await response.text()).getElementById("main"));
    document.body.classList.toggle("cut-off", response?.status >= 400);
  } catch {
    document.body.classList.add("cut-off");
  }
  setTimeout(follow, 1000);
}
setTimeout(follow, 500);
