// The page's frame: it shows a new task or a conversation, as the address says.

import { closeComposer, openComposer, putInComposer } from "./composer.js";
import { showConversation } from "./conversation.js";
import { $, complain, dropOldComplaint, fill } from "./dom.js";
import { listRuns, markCurrent } from "./history.js";

const REFRESH_MS = 5000;
let watching = new AbortController();
let refreshConversation = null;

async function route() {
  watching.abort();
  watching = new AbortController();
  refreshConversation = null;
  const runId = location.hash.match(/^#([0-9a-f]{16})$/)?.[1];
  complain(null);
  $("menu").ariaExpanded = "false";
  $("welcome").hidden = $("suggestions").hidden = Boolean(runId);
  fill($("conversation")).hidden = !runId;
  document.title = "metaconductor";
  scrollTo(0, 0);
  markCurrent(null);
  listRuns().catch(complain);
  if (runId) {
    closeComposer();
    $("main").focus();
    refreshConversation = await showConversation(runId, watching.signal);
  } else {
    openComposer();
    $("task").focus();
  }
}

const navigate = () => route().catch(complain);

$("menu").onclick = () => void ($("menu").ariaExpanded = String($("menu").ariaExpanded !== "true"));
$("skip").onclick = () => $("main").focus();
$("forget").onclick = () => {
  sessionStorage.clear();
  location.reload();
};
for (const example of $("examples").children) {
  example.onclick = () => putInComposer({ task: example.lastChild.textContent });
}
// A link to where we are already changes no address, but must still close the drawer.
$("drawer").onclick = (event) => {
  if (event.target.closest("a")?.hash === location.hash) navigate();
};
addEventListener("hashchange", navigate);
// Other tabs and programs start and delete runs too. A failure here will show at the next thing that the user does.
setInterval(() => document.hidden || $("sign-in").open || Promise.all([listRuns(), refreshConversation?.()]).then(dropOldComplaint, () => {}), REFRESH_MS);

navigate();
