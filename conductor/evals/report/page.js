for (const block of document.querySelectorAll("pre.code")) {
  const [frame, button] = [document.createElement("div"), document.createElement("button")];
  frame.className = "copyable";
  button.textContent = "Copy";
  button.ariaLabel = "Copy the code";
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  block.replaceWith(frame);
  frame.append(block, button);
}
