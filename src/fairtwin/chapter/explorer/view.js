// Draws what the explorer chapter has computed. Values enter the page as text nodes, never as markup.
for (const root of document.querySelectorAll(".twin-explorer:not([data-ready])")) {
  root.dataset.ready = "";
  const cases = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  const control = (name) => root.querySelector(`[name="${name}"]`);
  const current = () => cases[control("case").selectedIndex][1];
  const modelsOf = (data) => Object.keys(data.methods[0].levels);
  const list = (items) => new Intl.ListFormat("en-GB").format(items);

  const make = (tag, className, ...children) => {
    const node = Object.assign(document.createElement(tag), { className });
    node.append(...children);
    return node;
  };
  const offer = (name, texts) => control(name).replaceChildren(...texts.map((text) => new Option(text, text)));
  const decide = (data, score) => data.decisions[Number(score > data.threshold)];

  const ownScores = (data, person) =>
    make("div", "twin-scores", ...modelsOf(data).map((model) => {
      const score = data.methods[0].levels[model][person][0];
      return make("span", "", make("small", "", `${model} score`), make("b", "", score.toFixed(3)), ` ${decide(data, score)}`);
    }));

  // A person's twins at the chosen rank correlation.
  const spread = (method, person, model) => {
    const [mean, accepted, ...counts] = method.spreads[model][control("correlation").value][person];
    return { mean, accepted, counts };
  };
  const percent = (share) => `${Math.round(100 * share)}%`;

  const histogram = (data, method, person, model) => {
    const { mean, accepted, counts } = spread(method, person, model);
    const bars = counts.map((count) => {
      const bar = make("span", "");
      bar.style.height = `${(100 * count) / Math.max(...counts)}%`;
      return bar;
    });
    const own = make("span", "twin-own");
    own.style.left = `${100 * method.levels[model][person][0]}%`;
    const chart = make("div", "twin-histogram", ...bars, own);
    chart.ariaHidden = true;
    const scale = make("small", "twin-scale", make("span", "", "0"), make("span", "", "twins' scores; ● own score"), make("span", "", "1"));
    const words = make("p", "twin-chance", make("b", "", percent(accepted)), ` of twins are ${data.decisions[1]}. Mean score ${mean.toFixed(2)}.`);
    return [words, chart, scale];
  };

  const step = (label, from, to, text, shape) => {
    const mark = make("span", shape);
    mark.style.left = `${100 * Math.min(from, to)}%`;
    if (shape !== "twin-dot") mark.style.width = `${100 * Math.abs(to - from)}%`;
    return make("div", "twin-step", make("span", "", ...label), make("span", "twin-track", mark), make("span", "", text));
  };

  const card = (data, method, person, model) => {
    const [own, twin, levels] = [data.people[person], method.twins[person], method.levels[model][person]];
    const end = (label, score) => step([label], score, score, score.toFixed(3), "twin-dot");
    const kept = new Set(data.columns.keys());
    const steps = method.steps.flatMap((columns, at) => {
      const change = levels[at + 1] - levels[at];
      if (Math.abs(change) < 1e-5 && columns.every((column) => own[column] === twin[column])) return [];
      columns.forEach((column) => kept.delete(column));
      const label = columns.flatMap((column) => [make("small", "", data.columns[column]), `${own[column]} → ${twin[column]}`]);
      const text = `${change < -5e-4 ? "−" : "+"}${Math.abs(change).toFixed(3)}`;
      return step(label, levels[at], levels[at + 1], text, change < 0 ? "twin-fall" : "twin-rise");
    });
    const node = make(
      "div", "twin-card", make("strong", "", method.name), ...histogram(data, method, person, model),
      make("small", "twin-caption", "The mean steps, if ranks are kept"),
      end("Own score", levels[0]), ...steps, end("Twins' mean", levels.at(-1)),
    );
    if (kept.size) node.append(make("small", "", `Unchanged: ${list([...kept].map((column) => data.columns[column]))}.`));
    node.style.setProperty("--method", method.colour);
    return node;
  };

  // The probability that the twin gets the other decision.
  const chance = (data, method, person, model) => {
    const { accepted } = spread(method, person, model);
    return method.levels[model][person][0] > data.threshold ? 1 - accepted : accepted;
  };

  // The next person for whom the methods that move features find different decisions more likely.
  const nextDisputed = (data, person, model) => {
    const moving = data.methods.filter((method) => method.steps.length > 1);
    return data.rows
      .map((_, ahead) => (person + 1 + ahead) % data.rows.length)
      .find((other) => new Set(moving.map((method) => chance(data, method, other, model) > 0.5)).size > 1);
  };

  const draw = () => {
    const [data, person, model] = [current(), control("person").selectedIndex, control("model").value];
    const values = data.columns.map((name, column) => make("span", "", make("small", "", name), data.people[person][column]));
    const chances = data.methods.map((method) => `${percent(chance(data, method, person, model))} (${method.name})`);
    const correlation = data.correlations[control("correlation").value];
    control("correlation").ariaValueText = control("shown").textContent = correlation;
    root.style.setProperty("--threshold", `${100 * data.threshold}%`);
    root.querySelector(".twin-person").replaceChildren(make("div", "twin-values", ...values), ownScores(data, person));
    root.querySelector(".twin-verdict").textContent =
      `By the ${model} model, this person is ${decide(data, data.methods[0].levels[model][person][0])}. The probability of another decision is ${list(chances)}.`;
    root.querySelector(".twin-cards").replaceChildren(...data.methods.map((method) => card(data, method, person, model)));
    control("disputed").disabled = nextDisputed(data, person, model) === undefined;
  };

  const load = () => {
    const [data, model] = [current(), control("model").value];
    offer("person", data.rows.map((row) => `Row ${row}`));
    offer("model", modelsOf(data));
    if (modelsOf(data).includes(model)) control("model").value = model;
    draw();
  };

  const move = (choose) => () => {
    const people = control("person");
    people.selectedIndex = (choose(people.selectedIndex) + people.length) % people.length;
    draw();
  };

  offer("case", cases.map(([name]) => name));
  control("case").onchange = load;
  control("person").onchange = control("model").onchange = control("correlation").oninput = draw;
  control("previous").onclick = move((person) => person - 1);
  control("next").onclick = move((person) => person + 1);
  control("disputed").onclick = move((person) => nextDisputed(current(), person, control("model").value));
  control("correlation").max = current().correlations.length - 1;
  control("correlation").value = control("correlation").max;
  // Arrows in a control must not also turn the book's page.
  root.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  load();
}
