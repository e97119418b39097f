import path from 'node:path';
import { firefox } from 'playwright-core';
import { scratchFolder } from '../support/files.ts';
import { environment } from '../support/programs.ts';

const prefix = await environment('firefox');

/**
 * A stock Firefox, which Playwright drives over WebDriver BiDi on its `moz-firefox` channel. Firefox 157 has no BiDi
 * command for the colour scheme, so that is set at launch. playwright-core is pinned, since from 1.65 it needs one.
 */
export const launchBrowser = (colorScheme = 'light') =>
  firefox.launch({
    channel: 'moz-firefox',
    executablePath: path.join(prefix, 'bin/firefox'),
    env: {
      PATH: `${prefix}/bin${path.delimiter}${process.env.PATH}`,
      HOME: scratchFolder(),
      LD_LIBRARY_PATH: `${prefix}/lib`,
    },
    firefoxUserPrefs: {
      'layout.css.prefers-color-scheme.content-override': { dark: 0, light: 1 }[colorScheme],
      // As on a phone, a scroll bar takes no width.
      'ui.useOverlayScrollbars': 1,
      // Pages are at 127.0.0.1. With no proxy and no name resolved, Firefox's own services reach nobody.
      'network.proxy.type': 0,
      'network.dns.disabled': true,
    },
  });
