/** The three questions. What is still to be rated outlasts a reload, and a rating that is not stored stays on the form. */

import { request } from "../shared/api";
import { find, make, messageOf, say } from "../shared/dom";

const QUESTIONS = {
  legibility: "How clear was what the robot did?",
  satisfaction: "How satisfied are you with the interaction?",
  ease: "How easy was the interaction?",
};
const form = find<HTMLFormElement>("rating");

export const isAsking = () => !form.hidden;

/** Null closes the form. */
export function ask(id: string | null): void {
  if (id) sessionStorage.setItem("unrated", id);
  else sessionStorage.removeItem("unrated");
  form.reset();
  [form.hidden, find("setup").hidden] = [!id, Boolean(id)];
  say("unsent", "");
  say("thanks", "");
}

find("questions").append(
  ...Object.entries(QUESTIONS).map(([name, question]) => {
    const choices = ["1", "2", "3", "4", "5"].map((value) =>
      make("label", {}, make("input", { type: "radio", name, value, required: true }), value),
    );
    return make("fieldset", {}, make("legend", {}, question), ...choices);
  }),
);
form.onsubmit = async (event) => {
  event.preventDefault();
  const answers = new FormData(form);
  const scores = Object.keys(QUESTIONS).map((name) => [name, Number(answers.get(name))]);
  const body = JSON.stringify({ ...Object.fromEntries(scores), comment: answers.get("comment") });
  try {
    await request(`/api/live/interactions/${sessionStorage.getItem("unrated")}/rating`, { method: "PUT", body });
    ask(null);
    say("thanks", "Thank you. Your rating is saved.");
  } catch (error) {
    say("unsent", messageOf(error));
  }
};
find("skip").onclick = () => ask(null);
ask(sessionStorage.getItem("unrated"));
