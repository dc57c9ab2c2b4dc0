// Loaded ahead of figma-developer-mcp, which has no setting for the address of Figma's API.
const figma = "https://api.figma.com/v1";
const send = globalThis.fetch;

globalThis.fetch = (url, options) =>
  send(
    String(url).startsWith(figma) ? process.env.FIGMA_API_URL + String(url).slice(figma.length) : url,
    options,
  );
