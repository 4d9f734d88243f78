"use strict";

// The server chooses every word and picture. This only puts them in place, always as text.

const PATIENCE_MS = 30000; // A very large map takes this long to draw on a small computer.
const STOPPED = "the viewer has stopped, so this page cannot tell what the node is doing";

const element = (id) => document.getElementById(id);
let current = {};
let shownMap = null;

function write(target, text = "") {
  // Writing the same words again would make a screen reader repeat them.
  if (target.textContent !== text) target.textContent = text;
}

// One copy of a template for each item. Copies are reused, so that no click or focus is lost.
function fill(parent, template, items = [], show = write) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) {
    parent.append(element(template).content.firstElementChild.cloneNode(true));
  }
  items.forEach((item, index) => show(parent.children[index], item));
}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error(STOPPED);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// A hidden tab asks for nothing, so that the node stops making previews.
async function repeat(pauseMs, step) {
  for (;;) {
    if (!document.hidden) await step();
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

function showPanel(figure, { title, picture, note, scale, wide }) {
  figure.classList.toggle("wide", wide);
  Object.assign(figure.querySelector("img"), { src: picture, alt: title });
  write(figure.querySelector("b"), title);
  write(figure.querySelector(".note"), note);
  figure.querySelector(".scale").hidden = !scale;
  figure.querySelectorAll(".scale span").forEach((end, index) => write(end, scale?.[index]));
}

function showFrozen() {
  element("frames").classList.toggle("stale", !!current.frozen && current.frozen !== "ended");
  for (const tag of element("frames").querySelectorAll(".frozen")) write(tag, current.frozen);
}

function showFacts(section, facts) {
  fill(section.querySelector("dl"), "fact", facts, (row, fact) =>
    fact.forEach((text, index) => write(row.children[index], text)),
  );
}

function showOffers(section, offers = []) {
  const refusal = section.querySelector(".refusal");
  const refused = {};
  fill(section.querySelector(".buttons"), "offer", offers, (button, offer) => {
    write(button, offer.label);
    button.disabled = !!offer.refusal;
    button.title = offer.refusal;
    button.onclick = () => download(offer.path, refusal);
    if (offer.refusal) (refused[offer.refusal] ??= []).push(offer.label);
  });
  const notes = Object.entries(refused).map(([why, labels]) => `${labels.join(", ")}: ${why}.`);
  write(section.querySelector(".note"), notes.join("\n"));
}

function showCamera(section, camera) {
  section.dataset.state = camera.state;
  write(section.querySelector("h2"), camera.name);
  write(section.querySelector(".pill"), camera.state);
  showFacts(section, camera.facts);
  showOffers(section, camera.offers);
}

function showErrors(errors = []) {
  const [first, last] = [errors[0]?.[0], errors.at(-1)?.[0]];
  element("errors").hidden = first === last;
  if (first === last) return;
  const top = Math.max(...errors.map(([, error]) => error));
  const place = ([frames, error]) => [(frames - first) / (last - first), 1 - error / top];
  element("error-line").setAttribute("points", errors.map(place).join(" "));
  write(element("error-top"), `${top.toPrecision(2)}°`);
  write(element("error-span"), `frames ${first} to ${last}`);
}

function show(status) {
  if (status.run !== current.run) {
    shownMap = null;
    for (const id of ["frames", "map", "no-frames"]) element(id).replaceChildren();
  }
  if (["run", "state", "label"].some((key) => status[key] !== current[key])) {
    for (const refusal of document.querySelectorAll(".refusal")) write(refusal);
  }
  current = status;
  document.body.dataset.state = status.state;
  document.title = `${status.trouble || status.label} · jigsaw`;
  write(element("state"), status.label);
  for (const id of ["endpoint", "trouble", "advice", "meaning"]) write(element(id), status[id]);
  element("progress").value = status.progress ?? 0;
  fill(element("alerts"), "alert", status.alerts);
  fill(element("needs"), "need", status.needs?.map((motion) => `${motion} needed`));
  fill(element("cameras"), "camera", status.cameras, showCamera);
  element("facts").hidden = !status.facts;
  showFacts(element("facts"), status.facts);
  showOffers(element("downloads"), status.offers);
  showErrors(status.errors);
  showFrozen();
}

async function updateStatus() {
  try {
    show(await (await get("status")).json());
  } catch (error) {
    const offers = current.offers?.map((offer) => ({ ...offer, refusal: "the viewer has stopped" }));
    show({ state: "gone", label: "no viewer", advice: error.message, offers });
  }
}

// Null if the node has changed meanwhile.
async function getPanels(path) {
  const asked = current.run;
  const answer = await get(path)
    .then((response) => response.json())
    .catch((error) => ({ run: asked, panels: [], problem: error.message }));
  return answer.run === current.run ? answer : null;
}

async function updateFrames() {
  const answer = current.run && (await getPanels("frames"));
  if (!answer) return;
  fill(element("frames"), "panel", answer.panels, showPanel);
  write(element("no-frames"), answer.problem);
  showFrozen();
}

async function updateMap() {
  const wanted = current.map;
  const answer = wanted && wanted !== shownMap && (await getPanels("map"));
  if (!answer) return;
  fill(element("map"), "panel", answer.panels, showPanel);
  if (!answer.problem) shownMap = wanted;
}

async function download(path, refusal) {
  const asked = current.run;
  write(refusal);
  try {
    const response = await get(`download/${path}`);
    const link = document.createElement("a");
    link.download = response.headers.get("Content-Disposition").split('"')[1];
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
  } catch (error) {
    if (current.run === asked) write(refusal, error.message);
  }
}

repeat(400, updateStatus);
repeat(80, updateFrames);
repeat(500, updateMap);
