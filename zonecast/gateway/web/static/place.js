// The reader's place in the site view, kept while they look at a zone or reload the page.

import { byId } from "./dom.js";
import { inAddress } from "./parts.js";

const stored = () => JSON.parse(sessionStorage.getItem("place")) ?? { address: "" };
const keyed = (selector) => [...document.querySelectorAll(`:is(#site-head, #site) ${selector}[data-key]`)];

export const siteAddress = () => stored().address || "#";

function keepPlace(link) {
  if (inAddress("zone") || byId("site").hidden) return;
  sessionStorage.setItem("place", JSON.stringify({
    address: location.hash,
    scroll: scrollY,
    link: link?.dataset.key,
    linkTop: link?.getBoundingClientRect().top,
    unfolded: keyed("details[open]").map((each) => each.dataset.key),
  }));
}

/** Return whether there was one, with these filters. */
export function returnToPlace() {
  const { address, scroll, link, linkTop, unfolded } = stored();
  if (address !== location.hash || scroll == null) return false;
  for (const each of keyed("details")) each.open = unfolded.includes(each.dataset.key);
  const found = keyed("a").find((each) => each.dataset.key === link);
  // What is above the link may have grown or shrunk meanwhile.
  scrollTo(0, found ? scrollY + found.getBoundingClientRect().top - linkTop : scroll);
  found?.focus({ preventScroll: linkTop >= 0 && linkTop < innerHeight });
  return true;
}

history.scrollRestoration = "manual";
document.addEventListener("click", ({ target }) => keepPlace(target.closest("a")));
addEventListener("pagehide", () => keepPlace(document.activeElement.closest("a")));
