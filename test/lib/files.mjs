// Finding test and benchmark files.
import { root, run } from './process.mjs';

/** The files that match a shell wildcard and the regular expression in the variable ONLY. */
export async function selectedFiles(wildcard) {
  const list = `shopt -s nullglob; printf '%s\\n' ${wildcard}`;
  const { stdout } = await run('bash', ['-c', list], { cwd: root });
  const only = new RegExp(process.env.ONLY ?? '');
  return stdout.split('\n').filter((file) => file && only.test(file));
}
