// Ties the connection to the page. The address's fragment names the chosen model.

import { byId, say, setText } from "./dom.js";
import { timeOfDay } from "./format.js";
import { Link } from "./link.js";
import { showModels } from "./model-list.js";
import { ModelView } from "./model-view.js";
import { showSignIn, startSignIn } from "./sign-in.js";
import { startTheme } from "./theme.js";

const STATES = { connecting: "Connecting", live: "Live", lost: "Connection lost", locked: "Signed out" };
const FOLLOWS = "Run it again, and this page follows.";
const DEMO_SERVER = `The demo stops its own server when it ends. ${FOLLOWS}`;

let state = "connecting";
let listing = null;
let view = null;
let isPresent = false; // Whether the last that the server said of the view's model is that it exists.

const chosen = () => location.hash.slice(1);
const isDemo = (name) => /^demo(-|$)/.test(name); // As `cmac-service demo` names its model.
const chosenView = () => (view?.about.name === chosen() ? view : null);

const HANDLERS = {
  models(packet) {
    const isListed = (name, { models }) => models.some((model) => model.name === name);
    const newDemo = packet.models.find(({ name }) => isDemo(name) && !(listing && isListed(name, listing)));
    listing = packet;
    isPresent &&= isListed(view.about.name, packet);
    if (!chosen() && packet.models.length) {
      location.replace(`#${(packet.models.find(({ stepping }) => stepping) ?? packet.models[0]).name}`);
    } else if (newDemo && isDemo(chosen()) && !isListed(chosen(), packet)) {
      location.replace(`#${newDemo.name}`); // Only a demo is followed: the buttons must not change robots unasked.
    }
  },
  about(packet) {
    if (JSON.stringify(packet) === JSON.stringify(view?.about)) return;
    view?.close();
    view = new ModelView(packet, wish);
    wish();
  },
  news(packet) {
    if (!view.take(packet)) return;
    isPresent = true;
    show();
    view.show();
  },
  slice: (packet) => view.slice.show(packet),
  error: (packet) => view?.slice.refuse(packet.message),
};

const link = new Link({
  onState(next) {
    if (next === state) return;
    state = next;
    showSignIn(state, link.role);
    show();
  },
  onPacket(packet) {
    HANDLERS[packet.kind](packet);
    if (packet.kind === "models") showModels(listing, chosen());
    show();
  },
});

/** A hidden tab gets only the list of models, which keeps the mode in its title true. */
function wish() {
  link.wish(document.hidden ? {} : { model: chosen() || null, cut: chosenView()?.slice.cut.wish ?? null });
}

function show() {
  const isLive = state === "live";
  const status = chosenView()?.status;
  const isCurrent = isLive && isPresent;
  setText(byId("link"), STATES[state]);
  byId("link").dataset.state = state;
  const since = link.heardAt ? ` What you see is from ${timeOfDay(link.heardAt)}.` : "";
  say(
    byId("lost"),
    state === "lost" && `No connection to the server.${since} ${isDemo(chosen()) ? DEMO_SERVER : "Trying again…"}`,
  );
  byId("app").hidden = !listing || state === "locked";
  byId("empty").hidden = byId("models").children.length > 0 || Boolean(status);
  byId("model").hidden = !status;
  byId("model").classList.toggle("stale", !isCurrent);
  byId("models").parentElement.classList.toggle("stale", !isLive);
  say(byId("missing"), listing && whyMissing());
  if (status && !isCurrent) view.loseTouch();
  view?.actions.show(isCurrent && status ? status : null, link.role);
  const mode = isLive ? listing?.models.find(({ name }) => name === chosen())?.mode : STATES[state];
  setText(document.querySelector("title"), [mode, chosen(), "cmac-service"].filter(Boolean).join(" · "));
}

function whyMissing() {
  const name = chosen();
  if (Object.hasOwn(listing.unusable, name)) return `${name} cannot be loaded: ${listing.unusable[name]}`;
  if (!name || listing.models.some((model) => model.name === name)) return null;
  const last = chosenView()?.status ? " This is how it last was." : "";
  if (isDemo(name)) return `The demo has ended, and has deleted its model ${name}.${last} ${FOLLOWS}`;
  return last ? `${name} has been deleted.${last}` : `This server has no model named ${name}.`;
}

document.addEventListener("visibilitychange", wish);
addEventListener("hashchange", () => {
  if (listing) showModels(listing, chosen());
  wish();
  show();
});

setText(byId("demo-command"), `cmac-service demo --watch --url ${new URL(".", location).href.slice(0, -1)}`);
startTheme();
startSignIn(link);
wish();
link.connect();
