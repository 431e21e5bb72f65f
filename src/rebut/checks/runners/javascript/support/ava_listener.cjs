// Reports the events of AVA's run. Its TAP output would replace the project's own, and does not name a test's file.
'use strict';

const path = require('path');
const { pathToFileURL } = require('url');
const { Report } = require('./report.cjs');

function errorText({ type, assertion, improperUsage, message, stack = '', formattedDetails = [], formattedError }) {
  if (type === 'unknown') return formattedError;
  // AVA wraps what a test throws in an error of its own, but keeps the stack.
  if (type !== 'ava' || (!assertion && stack)) return stack || message;
  const details = formattedDetails.map(({ label, formatted }) => `${label} ${formatted}`);
  const frames = stack.includes('\n    at ') ? stack.slice(stack.indexOf('\n    at ')) : '';
  const name = improperUsage ? 'Error: Improper usage of' : 'AssertionError:';
  return [name, assertion, message, ...details].filter(Boolean).join(' ') + frames;
}

function note(report, event, stats) {
  const { type, testFile: file, title, err } = event;
  const errors = err ? [errorText(err)] : [];
  const failFile = (why) => {
    // A file that does not load also ends its worker, which says no more.
    if (!report.entries.some((entry) => entry.kind === 'file')) report.add({ kind: 'file', file, errors: [why] });
  };
  switch (type) {
    case 'test-passed':
      return report.add({ file, titles: [title], status: event.knownFailing ? 'todo' : 'passed' });
    case 'test-failed':
      return report.add({ file, titles: [title], errors });
    case 'hook-failed':
      return report.add({ kind: 'hook', file, titles: [title], errors });
    case 'selected-test':
      if (!event.skip && !event.todo) return;
      return report.add({ file, titles: [title], status: event.skip ? 'skipped' : 'todo' });
    case 'uncaught-exception':
    case 'unhandled-rejection':
    case 'internal-error':
      return report.add({ kind: 'file', file, errors });
    case 'missing-ava-import':
      return failFile('The file does not import AVA.');
    case 'process-exit':
    case 'worker-failed':
      return failFile('The file ended its process.');
    case 'worker-finished':
      return stats.byFile.get(file).declaredTests === 0 && failFile('The file declares no test.');
    case 'timeout':
      for (const [pendingFile, titles] of event.pendingTests || []) {
        for (const pending of titles) {
          report.add({ file: pendingFile, titles: [pending], errors: [`Test timed out after ${event.period}ms`] });
        }
      }
  }
}

function listen(avaFolder) {
  const report = new Report('ava');
  // AVA is an ES module, and Node's loader for those is not set up until the preloaded files have run.
  process.nextTick(async () => {
    const { prototype } = (await import(pathToFileURL(path.join(avaFolder, 'lib/run-status.js')).href)).default;
    const emit = prototype.emitStateChange;
    prototype.emitStateChange = function (event) {
      emit.call(this, event);
      note(report, event, this.stats);
      const { files, finishedWorkers, remainingTests, timeouts } = this.stats;
      report.complete = finishedWorkers === files && !remainingTests && !timeouts;
    };
  });
}

module.exports = { listen };
