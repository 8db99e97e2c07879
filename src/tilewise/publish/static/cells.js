// Starts the runnable cells. A browser loads no module from file://, so this is a plain script.

(() => {
  const served = location.protocol !== "file:";
  const started = served && import("./cells/start.js");

  // One listener serves every cell, so that a click counts even before the modules have arrived.
  document.addEventListener("click", async (event) => {
    const button = event.target.closest?.(".cell-tools [data-action]");
    if (!button) return;
    const status = button.parentElement.querySelector(".cell-status");
    if (!served) {
      const command = Object.assign(document.createElement("code"), { textContent: "make serve" });
      status.replaceChildren(
        "A browser cannot run Python in a page that was opened as a file. Run ",
        command,
        " in the book's repository, and open the address that it prints.",
      );
      return;
    }
    const page = await started.catch(() => null);
    if (page) page.press(button);
    else status.textContent = "The page's scripts did not load. Check your connection, and reload the page.";
  });
})();
