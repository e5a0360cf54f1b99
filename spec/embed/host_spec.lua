local shell = require("spec.embed.shell")

describe("a host", function()
  for _, case in ipairs({
    { "states", "library", "keeps its standard library until it asks for more" },
    { "states", "errors", "gets a status and a message for each mistake, and is never ended" },
    { "states", "threads", "trains in two states on two threads as in one after the other" },
    { "states", "cycles", "opens and closes a thousand states with nothing leaked" },
    { "process", "views", "makes views in bounded memory, however its collector is set" },
    { "process", "forking", "forks a child that multiplies on several threads" },
    { "memory", "sharing", "shares a strided buffer until the last view of it is gone" },
    { "memory", "overlapping", "adds two tensors over one buffer as if they were apart" },
    { "memory", "device", "finds a convolution's result in its device memory in Torch7's order" },
    { "memory", "unwrapping", "takes back a buffer of which a model holds a view" },
    { "memory", "pacing", "gets large buffers back before they pile up" },
    { "memory", "refusals", "keeps a buffer that cannot be wrapped, and is told why" },
  }) do
    it(case[3], function()
      shell.case(case[1], case[2])
    end)
  end
end)
