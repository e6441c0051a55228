// Puts a chapter first for its own subject, and shows an excerpt under each result of a search.
{
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const query = plain(new URLSearchParams(location.search).get("q") ?? "").trim();
  const words = query.split(/\s+/);

  Scorer.score = ([page, title, anchor, , score]) => {
    const mentions = (EXCERPTS[page] ?? []).filter((text) => plain(text).includes(query)).length;
    const named = !anchor && plain(title).includes(query);
    const exact = title.split(".").at(-1) === new URLSearchParams(location.search).get("q");
    return score + (page.includes("/chapters/") ? 20 + 200 * named : 0) + 100 * (exact && page.includes("/api/")) + Math.min(mentions, 10);
  };

  const excerpt = (page) => {
    const texts = EXCERPTS[page] ?? [];
    const hits = (text) => [query, ...words].filter((each) => plain(text).includes(each));
    const text = texts.reduce((best, each) => (hits(each).length > hits(best).length ? each : best), texts[0] ?? "");
    const [word] = hits(text);
    const start = Math.max(0, text.lastIndexOf(" ", plain(text).indexOf(word ?? "") - 90));
    return `${start ? "…" : ""}${text.slice(start, start + 240)}${text.length > start + 240 ? "…" : ""}`;
  };

  const results = document.getElementById("search-results");
  new MutationObserver(() => {
    for (const item of results.querySelectorAll("li:not(:has(.context))")) {
      const page = item.querySelector("a").getAttribute("href").split(".html")[0];
      item.append(Object.assign(document.createElement("p"), { className: "context", textContent: excerpt(page) }));
    }
  }).observe(results, { childList: true, subtree: true });
}
