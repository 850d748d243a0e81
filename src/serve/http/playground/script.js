"use strict";
// Skills and requests reach the page only as text nodes.

const TYPING_PAUSE_MS = 60;
const RECHECK_MS = 1500;
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
let latest = 0;
let shown = "";
let timer;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function call(path, body) {
  const token = byId("token").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) {
    byId("sign-in").hidden = false;
    throw new Error("Enter the server's token above.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showOutcome(kind, choice, verdict) {
  byId("outcome").className = kind;
  byId("choice").textContent = choice;
  byId("verdict").textContent = verdict;
}

function showLibrary({ total, problems }) {
  byId("library").textContent = counted(total, "skill");
  const list = byId("problems");
  list.hidden = !problems.length;
  list.firstChild.textContent = `${counted(problems.length, "problem")} in the library`;
  const lines = problems.slice(0, 200).map(({ severity, path, line, message }) =>
    element("li", element("b", severity), ` ${path}${line ? `:${line}` : ""}: ${message}`));
  list.lastChild.replaceChildren(...lines);
}

function candidateRow(explanation, { name, confidence }, evidence, skill, open) {
  const row = byId("candidate").content.firstElementChild.cloneNode(true);
  const part = (selector) => row.querySelector(selector);
  const badge = name === explanation.skill ? "chosen" : explanation.also.includes(name) ? "also" : "";
  row.classList.toggle("fired", badge !== "");
  part(".name").textContent = name;
  part(".badge").textContent = badge;
  part(".confidence").textContent = confidence.toFixed(2);
  part(".fill").style.width = percent(confidence);
  part(".threshold").style.left = percent(explanation.threshold);
  part(".bar").title = `A skill fires at ${explanation.threshold.toFixed(2)}`;
  part(".words").append(...(evidence?.words ?? []).map(({ word, fields }) =>
    element("span", word, " ", element("small", fields.join(", ")))));
  part(".signals").append(...Object.entries(evidence?.signals ?? {}).map(([signal, value]) =>
    element("span", signal.replaceAll("_", " "), " ", element("b", value?.toFixed(2) ?? "–"))));
  part(".description").textContent = skill?.description ?? "";
  part(".path").textContent = skill?.path ?? "";
  part("pre").textContent = skill?.body.trim() ?? "";
  part("details").open = open.includes(name);
  return row;
}

function showRanking(explanation, skills) {
  if (!explanation) {
    showOutcome("", "", "The ranking and its reasons appear as you type, and follow your edits to a skill.");
    byId("took").textContent = "";
    return byId("ranking").replaceChildren();
  }
  const chosen = explanation.skill && [explanation.skill, ...explanation.also].join(" + ");
  showOutcome(chosen ? "fired" : "", chosen ?? "No skill fits", explanation.verdict);
  const open = [...document.querySelectorAll("li:has(details[open]) .name")].map((name) => name.textContent);
  byId("ranking").replaceChildren(...explanation.candidates.map((candidate, at) =>
    candidateRow(explanation, candidate, explanation.evidence[at], skills[at], open)));
}

// Asks again now and then, so that the page follows edits to the library.
async function refresh() {
  const turn = ++latest;
  const request = byId("request").value;
  try {
    const started = performance.now();
    const explanation = request.trim() ? await call("v1/explain", { request }) : null;
    const took = performance.now() - started;
    const load = ({ name }) => call(`v1/skills/${encodeURIComponent(name)}`).catch(() => null);
    const answers = [call("v1/skills?limit=0"), ...(explanation?.candidates ?? []).map(load)];
    const [library, ...skills] = await Promise.all(answers);
    const state = JSON.stringify([explanation, library, skills]);
    if (turn === latest && state !== shown) {
      shown = state;
      byId("took").textContent = `${took.toFixed(0)} ms`;
      showLibrary(library);
      showRanking(explanation, skills);
    }
  } catch (error) {
    if (turn !== latest) return;
    shown = "";
    showRanking(null);
    showOutcome("fault", "No answer", error instanceof TypeError ? "The server cannot be reached." : error.message);
  }
  if (turn === latest && !document.hidden) refreshIn(RECHECK_MS);
}

function refreshIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(refresh, milliseconds);
}

for (const event of ["input", "visibilitychange"]) {
  document.addEventListener(event, () => refreshIn(TYPING_PAUSE_MS));
}
refresh();
