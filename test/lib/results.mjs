// How a benchmark's result reads, in the terminal and in the docs.

export const headings = ['work', 'journal', 'baseline', 'its figure', 'ratio', 'target', 'met'];

export const digits = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
export const times = (ratio) => (ratio ? `${ratio.toFixed(ratio < 10 ? 2 : 0)}×` : '');

export function cells({ work, unit, ours, against, baseline, ratio, target, met }) {
  const figure = (value) => (value == null ? '' : `${digits(value)} ${unit}`);
  const verdict = target ? (met ? 'yes' : 'NO') : '';
  return [
    work,
    figure(ours),
    against ?? '',
    figure(baseline),
    times(ratio),
    times(target),
    verdict,
  ];
}
