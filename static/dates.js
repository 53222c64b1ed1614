// A list of dates always ends with an empty box.

export function addDateBox(box) {
  if (!box.matches(".dates > :last-child") || !box.value) return;
  const next = box.cloneNode();
  next.removeAttribute("id");
  next.value = "";
  next.ariaLabel = `Date ${box.parentElement.children.length + 1}`;
  box.after(next);
}
