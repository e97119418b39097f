// The floor for `berth plan`: read every file in a folder, and parse it with the `yaml` package.
import fs from 'node:fs';
import path from 'node:path';
import { parseAllDocuments } from 'yaml';

const [folder] = process.argv.slice(2);
const files = fs.readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.yaml'));
const objects = files.flatMap((name) =>
  parseAllDocuments(fs.readFileSync(path.join(folder, name), 'utf8')).map((document) => document.toJS()),
);
console.log(objects.length);
