"use strict";

const STATES = ["learning", "mapped", "calibrated"];
const MEANINGS = {
  learning: "not a map yet",
  mapped: "in order, may be warped",
  calibrated: "true directions",
};
const PATIENCE_MS = 30000; // A very large map takes this long to draw on a small computer.

const element = (id) => document.getElementById(id);
const buttons = document.querySelectorAll("button");
let newestMap = null;
let shownMap = null;
let isConnected = false;

function write(id, text) {
  // Writing the same words again would make a screen reader repeat them.
  if (element(id).textContent !== text) element(id).textContent = text;
}

function showPicture(id, url) {
  if (url) element(id).src = url;
  element(id).hidden = !url;
}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// A hidden tab asks for nothing, so that the node stops making previews.
async function repeat(pauseMs, step, onFailure) {
  for (;;) {
    if (!document.hidden) await step().catch(onFailure);
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

function showState(state, label, advice) {
  isConnected = state !== "gone";
  document.body.dataset.state = state;
  document.title = `${label} · jigsaw`;
  write("state", label);
  write("advice", advice);
}

async function updateStatus() {
  const { endpoint, status, map } = await (await get("status")).json();
  newestMap = map;
  write("endpoint", endpoint);
  if (!status) {
    const what = map ? "The node is gone" : "No node answers";
    return showState("gone", "no node", `${what}. This page carries on as soon as one runs.`);
  }
  showState(status.state, status.state, status.advice);
  element("progress").value = status.progress ?? 0;
  write("error", status.error_deg == null ? "–" : `${status.error_deg.toPrecision(2)}°`);
  write("fov", status.fov_deg?.map((angle) => `${angle.toFixed(1)}°`).join(" × ") ?? "–");
  write("source", status.source);
  write("frames", status.frames.toLocaleString("en"));
  write("fps", (status.fps ?? 0).toFixed(0));
  write("dropped", (status.dropped ?? 0).toLocaleString("en"));
  for (const axis of ["pan", "tilt", "roll"]) {
    // Motion is judged only once there is a map to see it through.
    const unlisted = status.state === "learning" ? "unknown" : "enough";
    const verdict = status.needs?.includes(axis) ? "needed" : unlisted;
    element(axis).className = verdict;
    element(axis).querySelector("small").textContent = verdict === "unknown" ? "–" : verdict;
  }
}

async function updateFrames() {
  if (!isConnected) return;
  const frames = await (await get("frames")).json();
  showPicture("input", frames.input);
  showPicture("recovered", frames.recovered);
  write("input-note", "as the engine gets it");
}

async function updateMap() {
  if (newestMap === shownMap) return;
  const map = await (await get("map")).json();
  shownMap = map.name;
  showPicture("grid", map.grid);
  showPicture("doubt", map.doubt);
  const placed = (map.signals - map.unplaced).toLocaleString("en");
  write("grid-note", `${placed} of ${map.signals.toLocaleString("en")} placed`);
  write("recovered-note", MEANINGS[map.state]);
  element("motion").hidden = !map.are_images && map.state !== "calibrated";
  for (const button of buttons) {
    const needsImages = button.dataset.needs !== "learning";
    button.hidden = needsImages && !map.are_images;
    button.disabled = STATES.indexOf(map.state) < STATES.indexOf(button.dataset.needs);
  }
  const isWaiting = map.are_images && map.state !== "calibrated";
  write("download-note", isWaiting ? "Intrinsics need a calibrated map." : "");
}

async function download(format) {
  write("refusal", "");
  const response = await get(`download/${format}`);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
}

for (const button of buttons) {
  button.onclick = () =>
    download(button.dataset.format).catch((error) => write("refusal", error.message));
}
repeat(400, updateStatus, (error) => {
  const stopped = "The program that served this page has stopped.";
  showState("gone", "no node", error.name === "Error" ? error.message : stopped);
});
repeat(80, updateFrames, () => write("input-note", "no previews from the node"));
repeat(500, updateMap, (error) => write("grid-note", error.message));
