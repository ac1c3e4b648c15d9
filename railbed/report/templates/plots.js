// Plotly cannot read a style sheet, so a figure's light colours are swapped here for dark mode.

const darkness = matchMedia("screen and (prefers-color-scheme: dark)");
const DARK = {
  "#ffffff": "#14171c", "#1c2128": "#e6e9ed", "#e6e8eb": "#30363d", "#1f6fb2": "#5aa9ee",
  "#a9cbe8": "#2b5275", "#b23c00": "#ff6b47", "#dfe3e8": "#3d444d",
  "#e3d3f5": "#3b2857", "#a971e0": "#8a55c9", "#5b1a9e": "#dcbcff",
};
const copied = (figure, colours = {}) => JSON.parse(JSON.stringify(figure),
  (key, value) => (key === "colorscale" && Array.isArray(value)
    ? value.map(([at, colour]) => [at, colours[colour] ?? colour])
    : (key.endsWith("color") && colours[value]) || value));

function drawPlot(id, figure, config = {}) {
  const { data, layout } = copied(figure, darkness.matches ? DARK : {});
  delete layout.height; // the page gives it
  return Plotly.react(id, data, layout, { displayModeBar: false, responsive: true, ...config });
}
