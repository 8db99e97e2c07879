// From file://, a browser ignores a link's `download` and shows the notebook as text. It will not fetch the file
// either, but it will load a script. So the build keeps each notebook as a script too, which calls this.
function saveNotebook(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  link.download = name;
  link.click();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest?.(':is(.run-chapter, .cell-note) a[href$=".ipynb"][download]');
  if (!link || location.protocol !== "file:") return;
  event.preventDefault();
  const script = document.createElement("script");
  script.src = `../_static/notebooks/${link.href.split("/").pop()}.js`;
  script.onerror = () => location.assign(link.href);
  document.head.append(script);
});
