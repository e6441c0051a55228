// On a phone the contents open over the text, so close them once a section is chosen.
addEventListener("click", (event) => {
  if (event.target.closest(".bd-sidebar-secondary a")) {
    for (const toggle of document.querySelectorAll("input.sidebar-toggle")) toggle.checked = false;
  }
});
