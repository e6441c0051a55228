// On a phone the contents open over the text, so close them once a section is chosen.
addEventListener("click", (event) => event.target.closest("a")?.closest("#pst-secondary-sidebar-modal")?.close());
