import fs from 'node:fs';
import { chromium } from 'playwright-core';

export const CHROMIUM = process.env.CHROMIUM ?? ['/usr/bin/chromium', '/usr/bin/google-chrome'].find(fs.existsSync);
export const launchBrowser = () => chromium.launch({ executablePath: CHROMIUM });
