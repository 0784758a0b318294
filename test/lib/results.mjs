// How a benchmark's result reads, in the terminal and in the docs.

export const headings = [
  'work',
  'journal',
  'baseline',
  'its figure',
  'ratio',
  'range',
  'target',
  'met',
];

export const digits = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
const rounded = (ratio) => ratio.toFixed(ratio < 10 ? 2 : 0);
export const times = (ratio) => (ratio ? `${rounded(ratio)}×` : '');

export function cells({ work, unit, ours, against, baseline, ratio, range, target, met, unlike }) {
  const figure = (value) => (value == null ? '' : `${digits(value)} ${unit}`);
  const verdict = target ? (met ? 'yes' : 'NO') : '';
  return [
    work,
    figure(ours),
    unlike ? `${against} (unlike: ${unlike})` : (against ?? ''),
    figure(baseline),
    times(ratio),
    range?.map(rounded).join(' to ') ?? '',
    times(target),
    verdict,
  ];
}
