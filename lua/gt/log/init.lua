-- gt.log: watching a run, in the terminal and in TensorBoard.

return {
  progress = require("gt.log.progress"),
  writer = require("gt.log.writer"),
}
