import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import { findTool } from '../../src/sandbox/tools.ts';
import { projectPath } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';

const program = await findTool('helm');
const REQUIRED = { image: { repository: 'registry.example.com/berth' }, git: { url: 'https://git.example.com/fleet' } };

export const parseAll = (text) => parseAllDocuments(text).map((document) => document.toJS());

/** Runs the real Helm on the chart, with none of the user's own settings. */
export async function helm(command, values = {}, ...flags) {
  const HOME = scratchFolder({ 'required.json': REQUIRED, 'values.json': values });
  const files = ['required.json', 'values.json'].map((name) => `--values=${path.join(HOME, name)}`);
  const args = [...command.split(' '), projectPath('charts/berth'), ...files, ...flags];
  return (await promisify(execFile)(program, args, { env: { HOME } })).stdout;
}
