import { writeAssets } from './bundle.ts';

await writeAssets();
