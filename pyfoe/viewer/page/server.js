// Requests to the viewer's server, and files for the user.

/** The response to a GET, or to a POST of `fields`. A failure throws the server's own words. */
export async function ask(route, fields) {
  const options = fields ? { method: "POST", body: JSON.stringify(fields) } : {};
  const response = await fetch(route, options).catch(() => {
    throw new Error("The viewer has stopped. Start it again, and reload this page.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function download(blob, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
