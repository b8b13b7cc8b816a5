// The chosen model, version and view live in the address, so that links and the back button work.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const link = (route) => `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;

export function go(route) {
  location.hash = link(route);
}
