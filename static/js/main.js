import "./composer.js";
import "./controls.js";
import "./keys.js";
import "./local-time.js";
import "./meetings.js";
import "./mentions.js";
import "./notifications.js";
import "./plans.js";
import "./requests.js";
import "./results.js";
import "./schedules.js";
import "./screens.js";
import "./thresholds.js";
import "./transcript.js";
import "./unsaved.js";
import { connect } from "./socket.js";

// By then htmx has been through the page.
document.addEventListener("DOMContentLoaded", () => {
  document.body.classList.add("ready");
  connect();
});
