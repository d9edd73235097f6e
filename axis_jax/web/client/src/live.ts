/** The live page: the person moves, the server answers in physics, and three questions follow. */

import { Handles } from "./living/handles";
import { Headset, hasAr } from "./living/headset";
import { type Description, Link, type Message, type State } from "./living/link";
import { ask, isAsking } from "./living/rating";
import { Scene } from "./living/scene";
import { json } from "./shared/api";
import { complain, contributor, count, find, make, messageOf, rememberName, say, sentence } from "./shared/dom";

const [mode, source] = [find<HTMLSelectElement>("mode"), find<HTMLSelectElement>("source")];
const [command, go] = [find<HTMLInputElement>("command"), find<HTMLButtonElement>("go")];
const OFFLINE = "The connection is lost. Trying again…";

function roomName(): string {
  const given = new URLSearchParams(location.search).get("room");
  if (given && !/^[\w-]{1,40}$/.test(given)) throw new Error("A room's name is up to 40 letters, digits, - and _.");
  const name = given || crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  history.replaceState(null, "", `?room=${name}`);
  return name;
}

function statusOf({ status, interaction, falls }: State): string {
  if (!interaction) return { preparing: "Loading the model…", saving: "Saving…" }[status as string] ?? "At rest";
  if (status === "waiting") return "Nobody is in sight, so the robot rests";
  const fell = falls ? ` · ${count(falls, "fall")}` : "";
  return `${sentence(interaction.command)}${interaction.version ? ` · ${interaction.version}` : ""}${fell}`;
}

async function main(): Promise<void> {
  const [room, description] = [roomName(), await json<Description>("/api/live")];
  const scene = new Scene(find<HTMLCanvasElement>("canvas"), description);
  const headset = new Headset(scene);
  let state: State | undefined;
  let [refused, asked, cameraTimer] = ["", "", 0];

  const isIdle = () => state?.status === "idle";
  const isDragging = () => source.value === "drag" && mode.value !== "object" && !headset.session;
  const start = () => {
    const isClip = source.value.startsWith("clip:") && mode.value !== "object" && !headset.session;
    const clip = isClip ? source.value.slice("clip:".length) : null;
    link.send({ type: "start", mode: mode.value, command: command.value, participant: contributor(), clip });
    refused = "";
    ask(null);
  };
  const handles = new Handles(scene.stage, () => isIdle() && !isAsking() && start());

  function refuse(why: unknown): void {
    refused = messageOf(why);
    say("trouble", refused);
  }

  function finished(id: string): void {
    if (id === asked) return;
    asked = id;
    ask(id);
    handles.lower();
    headset.session?.end();
  }

  function hear(message: Message): void {
    if (message.type === "error") refuse(message.detail);
    if (message.type === "view") {
      Object.assign(find("camera"), { src: `data:image/jpeg;base64,${message.jpeg}`, hidden: false });
      clearTimeout(cameraTimer);
      cameraTimer = setTimeout(() => Object.assign(find("camera"), { hidden: true }), 5000);
    }
    if (message.type !== "state") return;
    if (!state) asked = message.recorded ?? ""; // it ended before this page came
    state = message;
    if (isIdle() && state.recorded) finished(state.recorded);
    if (state.interaction && isAsking()) ask(null);
    say("status", statusOf(state));
    say("trouble", state.trouble || refused);
    say("go", isIdle() ? "Start" : "Finish");
    if (go.disabled || mode.disabled === isIdle()) arrange();
  }

  function lost(): void {
    if (state?.interaction) finished(state.interaction.id);
    state = undefined;
    say("status", OFFLINE);
    arrange();
  }

  function arrange(): void {
    go.disabled = !state;
    find<HTMLFieldSetElement>("choices").disabled = mode.disabled = state !== undefined && !isIdle();
    find("handles").hidden = !isDragging() || !state;
    find("sources").hidden = mode.value === "object";
    find("told").hidden = mode.value === "imitation";
    const hints: Record<string, string> = {
      drag: "Drag a dot to move a hand or the body. Drag elsewhere to look around.",
      stream: `Send joints, SMPL poses or LiDAR scans to the server's TCP port, for the room “${room}”.`,
    };
    say("hint", mode.value === "object" ? "Drag to watch from any side." : (hints[source.value] ?? ""));
  }

  function offerCommands(): void {
    const known = description.commands[mode.value] ?? [];
    const pick = (text: string) => make("button", { onclick: () => Object.assign(command, { value: text }) }, text);
    find("commands").replaceChildren(...known.map(pick));
    command.value = known.includes("handshake") ? "handshake" : (known[0] ?? "");
    arrange();
  }

  const link = new Link(room, hear, lost);
  const clips = description.clips.map((name) => make("option", { value: `clip:${name}` }, `A clip: ${name}`));
  source.append(...clips);
  [mode.onchange, source.onchange] = [offerCommands, arrange];
  go.onclick = () => (isIdle() ? start() : link.send({ type: "stop" }));
  command.onkeydown = ({ key }) => void (key === "Enter" && isIdle() && start());
  find("camera").onclick = () => find("camera").classList.toggle("large");
  find("ar").onclick = () => headset.enter(() => link.send({ type: "stop" })).then(start, refuse);
  find("feedback").hidden = !description.manager;
  rememberName(find<HTMLInputElement>("name"));
  offerCommands();

  setInterval(() => isDragging() && !document.hidden && link.offer(handles.frame()), 100);
  scene.stage.run((elapsed) => {
    if (state) scene.show(state, elapsed);
    const worn = headset.frame();
    if (worn) link.offer(worn);
    if (!headset.session) handles.follow();
  });
  find("ar").hidden = !(await hasAr());
}

main().catch(complain);
