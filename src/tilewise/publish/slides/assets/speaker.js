// Keeps each figure the same on the projector and in the speaker's window, whose previews are copies of this page.
// Pages that are opened as files share no origin, so they know each other by their windows.

function shareFigures(figures) {
  const namespace = "tilewise-figures";
  const projector = window !== parent && parent.opener;
  const peers = new Set(projector ? [projector] : []);
  const send = (peer, message) => peer.postMessage(JSON.stringify({ namespace, ...message }), "*");
  const tell = (peer, index) => send(peer, { index, state: figures[index].state });
  let following = false;

  figures.forEach((figure, index) => {
    figure.addEventListener("change", () => following || peers.forEach((peer) => tell(peer, index)));
  });
  addEventListener("message", ({ source, data }) => {
    const isPeer = projector ? source === projector : source?.parent?.opener === window;
    if (!isPeer || typeof data !== "string" || !data.includes(namespace)) return;
    const { namespace: own, index, state } = JSON.parse(data);
    if (own !== namespace) return;
    if (!state) {
      peers.add(source);
      figures.forEach((_, index) => tell(source, index));
      return;
    }
    following = true;
    figures[index].state = state;
    following = false;
    peers.forEach((peer) => peer === source || tell(peer, index));
  });
  if (projector) send(projector, {});
}
