// Runs the sql blocks of a Markdown page, and compares what they give with what the page shows.
//
// A comment that follows a statement's semicolon, on the same line or on the lines right below, is
// its result. Any other comment is a remark.
import fs from 'node:fs';
import path from 'node:path';
import { root } from './process.mjs';
import { asTest, onCluster, verdict } from './suites.mjs';

/** A page with everything outside its sql blocks blanked, so that psql reports the page's lines. */
export function sqlOfPage(file) {
  let inside = false;
  const lines = fs.readFileSync(path.resolve(root, file), 'utf8').split('\n');
  const keep = (line) => {
    if (!/^\s*```/.test(line)) return inside ? line : '';
    inside = line.trim() === '```sql';
    return '';
  };
  return lines.map(keep).join('\n');
}

const END_OF_STATEMENT = 'END_OF_STATEMENT';
// Quotes and remarks are matched only so that a semicolon inside them is passed over.
const QUOTE_OR_END =
  /'[^']*'|"[^"]*"|(\$(?:[a-z_]\w*)?\$)[^]*?\1|--.*|;((?: *--.*)?(?:\n *--.*)*)/gi;

/**
 * Gives the line and the shown result of each statement, and a script in which psql says after each
 * statement that it has ended, and whether it failed.
 */
function markStatements(sql) {
  const statements = [];
  const script = sql.replace(QUOTE_OR_END, (text, _tag, comments, offset) => {
    if (comments === undefined) return text;
    const line = sql.slice(0, offset).split('\n').length;
    statements.push({ line, shown: comments.match(/(?<=--).*/g)?.map(tidy) });
    return `; \\echo ${END_OF_STATEMENT} :ERROR \\\\${comments}`;
  });
  return { statements, script };
}

/** Spaces that only align columns do not count. */
const tidy = (row) =>
  row
    .replace(/ *\| */g, ' | ')
    .replace(/ +/g, ' ')
    .trim();

function sameLines(shown, actual) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const pattern = (line) => new RegExp(`^${line.split('…').map(literal).join('.*')}$`);
  return shown.length === actual.length && shown.every((line, i) => pattern(line).test(actual[i]));
}

/** `output` has the column names and then each row, all ended by a zero byte. */
function wrongResult(shown, output, failed) {
  if (shown[0].startsWith('ERROR:')) return !failed && 'The statement did not fail.';
  const [names, ...rows] = output.split('\0').slice(0, -1);
  if (names === undefined)
    return 'The statement gave no result. A remark needs an empty line above.';
  const lines = rows.flatMap((row) => row.trimEnd().split('\n')).map(tidy);
  if (!lines.length) lines.push('(0 rows)');
  if (sameLines(shown[0] === tidy(names) ? shown.slice(1) : shown, lines)) return false;
  return ['The page shows', ...shown, 'but the statement gave', ...lines].join('\n  ');
}

function wrongResults(file, statements, stdout) {
  const parts = stdout.split(new RegExp(`${END_OF_STATEMENT} (\\S+)\n`));
  if (parts.length !== 2 * statements.length + 1) return `${file}: not every statement ran.`;
  const problems = statements.flatMap(({ line, shown }, i) => {
    const problem = shown && wrongResult(shown, parts[2 * i], parts[2 * i + 1] === 'true');
    return problem ? `${file}:${line}: ${problem}` : [];
  });
  return problems.join('\n');
}

/** The errors that a page raises must be those that its `-- ERROR: text` comments announce. */
function wrongError(file, sql, stderr) {
  const raised = stderr.matchAll(/^psql:<stdin>:(\d+): (?:ERROR|FATAL|error): +(.*)/gm);
  const announced = [...sql.matchAll(/-- ERROR: +(.*?) *(?:…|\.\.\.|$)/gm)].map((m) => m[1]);
  for (const [, line, message] of raised) {
    const text = announced.shift();
    if (text === undefined || !message.includes(text)) return `${file}:${line}: ${message}`;
  }
  return announced.length > 0 && `No statement raised: ${announced[0]}`;
}

/** Runs a page in one session. With `errorsOnly`, the results that it shows are not compared. */
export function page(file, { errorsOnly, ...options } = {}) {
  const sql = sqlOfPage(file);
  const { statements, script } = markStatements(sql);
  const extension = !/CREATE EXTENSION journal\b/i.test(sql);
  return onCluster({ extension, ...options }, async (cluster) => {
    const flags = ['-XqA0', '-P', 'footer=off', '-v', 'VERBOSITY=verbose', '-f', '-'];
    const { code, stdout, stderr } = await cluster.tool('psql', flags, {
      input: script,
      ...asTest,
    });
    return verdict(
      wrongError(file, sql, stderr) ||
        (code !== 0 && `psql ended with ${code}\n${stderr}`) ||
        (!errorsOnly && wrongResults(file, statements, stdout)),
    );
  });
}
