// Sends the table without leaving the page, so that the page can say how many rows failed.

const outcome = document.querySelector("#outcome");
let isBusy = false;

function say(style, ...sentences) {
  const box = Object.assign(document.createElement("div"), { className: style });
  for (const textContent of sentences) {
    box.append(Object.assign(document.createElement("p"), { textContent }));
  }
  outcome.replaceChildren(box);
  outcome.scrollIntoView({ block: "nearest" });
}

async function save(response) {
  const [, download] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const rows = Number(response.headers.get("Prognosa-Rows"));
  const failed = Number(response.headers.get("Prognosa-Failed-Rows"));
  const sentences = [`Scored ${rows - failed} of ${rows} rows, and saved them as ${download}.`];
  if (failed) sentences.push(`${failed} failed. The column “error” gives each reason.`);
  sentences.push(...JSON.parse(response.headers.get("Prognosa-Notes") ?? "[]"));
  say(failed ? "error-summary" : "notice", ...sentences);
}

async function score(address, body) {
  say("notice", "Scoring…");
  const response = await fetch(address, { method: "POST", body });
  if (response.headers.has("Prognosa-Rows")) return save(response);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const reason = page.querySelector(".error-summary p") ?? page.querySelector(".lede");
  say("error-summary", "The table was not scored.", reason.textContent);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy) return;
  const { files, dataset } = document.querySelector("#file");
  if (files[0].size > dataset.mostMb * 1e6) {
    return say("error-summary", `The file is larger than the limit of ${dataset.mostMb} MB.`);
  }
  isBusy = true;
  try {
    const address = event.submitter?.getAttribute("formaction") ?? location.pathname;
    await score(address, new FormData(event.target));
  } catch {
    say("error-summary", "The table could not be sent. Choose the file again, and try once more.");
  }
  isBusy = false;
});
