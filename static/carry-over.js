// One patient's answers, shared between the calculators of this browser tab and nowhere else.
// They are filed by meaning (name, label and unit), so they reach only the same question.

import { addDateBox } from "./dates.js";

const KEY = "prognosa-patient";

function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY)) ?? {};
  } catch {
    return {};
  }
}

function store(answers) {
  try {
    if (Object.keys(answers).length) sessionStorage.setItem(KEY, JSON.stringify(answers));
    else sessionStorage.removeItem(KEY);
  } catch {
    // Where the browser allows no storage, the forms work without carry-over.
  }
}

export function forget() {
  store({});
}

export function remember(field) {
  const controls = field.querySelectorAll("input:checked, input:not([type=radio]), select");
  const values = [...controls].map((control) => control.value).filter(Boolean);
  const answers = recall();
  if (values.length) answers[field.dataset.meaning] = values;
  else delete answers[field.dataset.meaning];
  store(answers);
}

function fill(field, values) {
  const radios = [...field.querySelectorAll("[type=radio]")];
  if (radios.length) {
    const chosen = radios.find((radio) => radio.value === values[0]);
    if (chosen) Object.assign(chosen, { checked: true, disabled: false });
    return Boolean(chosen);
  }
  for (const value of values) {
    const box = [...field.querySelectorAll("input, select")].at(-1);
    Object.assign(box, { value, disabled: false });
    addDateBox(box);
  }
  return Boolean(field.querySelector("input, select").value);
}

// Fills the empty questions, says which, and returns whether there were any.
export function restore() {
  const answers = recall();
  const fields = [...document.querySelectorAll("#inputs .field")];
  const carried = fields.filter((field) => {
    const values = answers[field.dataset.meaning];
    return "entered" in field.dataset || (values && fill(field, values));
  });
  const labels = carried.filter((field) => field.offsetParent).map((field) => field.dataset.label);
  if (labels.length) {
    document.querySelector("#carried").textContent =
      `Carried over from earlier in this tab: ${labels.join(", ")}. ` +
      "For someone else, press “New patient”.";
  }
  return carried.length > 0;
}
