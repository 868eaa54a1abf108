// Completes the API page's examples. Behind a proxy, only the browser knows the server's address.
"use strict";

for (const node of document.querySelectorAll(".server")) node.textContent = new URL(".", location).href.slice(0, -1);
