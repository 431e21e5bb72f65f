// Loaded through NODE_OPTIONS into every Node process of a command, to have whichever is a test runner write a report.
// A flag would not do: the runner may be deep inside a script, and Mocha takes only one reporter.
'use strict';

const { ChildProcess } = require('child_process');
const EventEmitter = require('events');
const { existsSync, realpathSync } = require('fs');
const path = require('path');
const { isMainThread } = require('worker_threads');
const { PRELOAD_FLAG, Report } = require('./report.cjs');

const RUNS_NO_TEST = /^(-v|--version|-h|--help|--init|--listTests|--showConfig|--clearCache)$/;
const isWanted = () => Boolean(process.env.REBUT_JS_REPORT);

function addReporter(runner, flag, file) {
  const hasOwn = process.argv.some((word) => word.startsWith(flag));
  const reporters = [...(hasOwn ? [] : ['default']), path.join(__dirname, file)];
  const end = process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length;
  process.argv.splice(end, 0, ...reporters.map((reporter) => `${flag}=${reporter}`));
  new Report(runner);
}

// Mocha and node:test each announce their results on an event emitter, which is caught as it is made.
function onNewEmitter(listener) {
  const init = EventEmitter.init;
  EventEmitter.init = function (...options) {
    init.apply(this, options);
    listener(this, this.constructor ? this.constructor.name : '');
  };
}

// A script such as `NODE_OPTIONS=--experimental-vm-modules jest` would otherwise drop this file.
function keepInChildren() {
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    if (isWanted() && options.envPairs) {
      const lacksFlag = (pair) => pair.startsWith('NODE_OPTIONS=') && !pair.includes(PRELOAD_FLAG);
      options.envPairs = options.envPairs.map((pair) => (lacksFlag(pair) ? `${pair} ${PRELOAD_FLAG}` : pair));
      if (/(^|\/)(ba|da|z)?sh$/.test(options.file) && options.args[1] === '-c') {
        const quotedOrAssignment = /'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&(])(NODE_OPTIONS=)/g;
        options.args[2] = options.args[2].replace(quotedOrAssignment, (text, assignment) =>
          assignment ? `${assignment}'${PRELOAD_FLAG} '` : text,
        );
      }
    }
    return spawn.call(this, options);
  };
}

function start() {
  const script = existsSync(process.argv[1] || '') ? realpathSync(process.argv[1]) : process.argv[1] || '';
  const program = script.replace(/\\/g, '/');
  const words = process.argv.slice(2);
  if (words.some((word) => RUNS_NO_TEST.test(word))) return;
  if (/\/jest(-cli)?\/bin\/jest(\.js)?$/.test(program)) {
    addReporter('jest', '--reporters', 'jest_reporter.cjs');
  } else if (/\/vitest\/vitest\.mjs$/.test(program)) {
    if (!['bench', 'list', 'init'].includes(words[0])) addReporter('vitest', '--reporter', 'vitest_reporter.mjs');
  } else if (/\/ava\/entrypoints\/cli\.m?js$/.test(program)) {
    if (words[0] !== 'reset-cache') require('./ava_listener.cjs').listen(path.join(script, '../..'));
  } else if (process.env.NODE_TEST_CONTEXT) {
    const listen = require('./node_listener.cjs').watchFile(process.argv[1]);
    onNewEmitter((emitter, name) => name === 'TestsStream' && listen(emitter));
  } else if (!process.execArgv.includes('--test')) {
    keepInChildren();
    const mochaFolder = /^(.*\/mocha)\/(bin\/[^/]+|lib\/cli\/cli\.c?js)$/.exec(program);
    if (mochaFolder && process.env.REBUT_JS_TEST) require('./mocha_listener.cjs').loadOneTest(mochaFolder[1]);
    onNewEmitter((emitter, name) => {
      if (!isWanted()) return;
      if (name === 'TestsStream') require('./node_listener.cjs').watchFile(process.argv[1])(emitter);
      if (/Runner$/.test(name) && emitter.runSuite && emitter.hookUp) require('./mocha_listener.cjs').listen(emitter);
    });
  }
}

if (isMainThread && isWanted()) start();
