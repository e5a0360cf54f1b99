local core = require("gtrun.core")
local log = require("gt").log
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")

-- What TensorBoard's own writer makes of loss = 0.25 at step 300 and time 1000.5.
local RECORD =
  "1b000000000000001a0d9e13090000000000448f4010ac022a0d0a0b0a046c6f7373150000803eccde54e4"

describe("gt.log", function()
  local realNow, realIsatty, now = core.now, core.isatty, nil
  before_each(function()
    now = 1000.5
    core.now = function()
      return now
    end
  end)
  after_each(function()
    core.now, core.isatty = realNow, realIsatty
  end)

  local function shown(terminal, work)
    core.isatty = function()
      return terminal
    end
    local text, problem = scratch.capture(work)
    assert.is_nil(problem)
    return text
  end

  describe("progress", function()
    it("writes a line to a log every half minute, and one at the end", function()
      local text = shown(false, function()
        local bar <close> = log.progress(100, { label = "train" })
        for step = 1, 100 do
          now = now + 0.5
          bar:update(step, { loss = torch.FloatTensor({ 1 / step }) })
        end
      end)
      assert.equal(
        "train  60% 60/100  2 steps/s  0:20 left  loss 0.01667\n"
          .. "train 100% 100/100  2 steps/s  in 0:50  loss 0.01\n",
        text
      )
    end)

    it("takes the rate from recent steps, and not from those of an earlier run", function()
      local text = shown(false, function()
        local bar = log.progress(20000, { start = 1000 })
        for second = 1, 60 do
          now = now + 1
          bar:add(second <= 30 and 1 or 4)
        end
      end)
      assert.matches("1030/20000  1 steps/s  5:16:10 left\n.*1150/20000  4 steps/s  1:18:33", text)
    end)

    it("redraws one line on a terminal, and keeps it narrower than that", function()
      local text = shown(true, function()
        local bar <close> = log.progress(4e6, { unit = "B", label = "file" })
        now = now + 1
        bar:add(1e6)
        now = now + 1
        bar:add(1e6, { note = ("x"):rep(300) })
      end)
      assert.matches("\rfile %[=+ +%]  25%% 1 MB/4 MB  1 MB/s  0:03 left\27%[K\r", text)
      assert.matches("^[^\n]*in 0:02  note x+\27%[K\n$", text)
      assert.is_true(#text:match("([^\r]*)\27%[K\n") < (tonumber(os.getenv("COLUMNS")) or 80))
    end)

    it("counts with no total, with a total of 0, and in silence", function()
      local text = shown(false, function()
        local bar = log.progress(nil, { unit = "tokens" })
        now = now + 2
        bar:add(5000)
        bar:close()
        log.progress(0):close()
        log.progress(1, { quiet = true }):add()
      end)
      assert.equal("5000  2.5k tokens/s  in 0:02\n100% 0/0  in 0:00\n", text)
    end)

    it("refuses what is no count", function()
      refuses("expected the total to be a finite number from 0, got -1", log.progress, -1)
      local bar = log.progress(3, { quiet = true })
      refuses("expected the count to be a finite number", bar.update, bar, 0 / 0)
    end)
  end)

  describe("writer", function()
    local folder
    before_each(function()
      folder = scratch.directory({ taken = "" })
    end)
    after_each(function()
      assert(paths.rmall(folder, "yes"))
    end)

    local function records(name)
      local bytes, list, at = require("pl.utils").readfile(name, true), {}, 1
      while at <= #bytes do
        local length = string.unpack("<I8", bytes, at) + 16
        list[#list + 1], at = bytes:sub(at, at + length - 1), at + length
      end
      return list
    end

    it("writes TensorBoard's bytes at once, from a number or a tensor", function()
      local writer <close> = log.writer(folder .. "/runs/first")
      writer:scalar("loss", 0.25, 300)
      writer:scalars({ loss = torch.CudaHalfTensor({ 0.25 }) }, 300.0)
      local written, expected =
        records(writer.name), RECORD:gsub("..", function(hex)
          return string.char(tonumber(hex, 16))
        end)
      assert.matches("/runs/first/events%.out%.tfevents%.", writer.name)
      assert.matches("brain.Event:2", written[1], 1, true)
      assert.same({ expected, expected }, { table.unpack(written, 2) })
    end)

    it("writes a histogram of the finite elements", function()
      local writer <close> = log.writer(folder)
      local warning = scratch.capture(function()
        writer:histogram("w", torch.CudaTensor({ 1, 2, 0 / 0, 2, 5 }), 3, 2)
      end)
      -- The least, the greatest, the count, the sum and the sum of squares; the bins' ends; their counts.
      local expected = string.pack("<BdBdBdBdBd", 9, 1, 17, 5, 25, 4, 33, 10, 41, 34)
        .. string.pack("<BBddBBdd", 50, 16, 3, 5, 58, 16, 3, 1)
      assert.matches("\1w\42\81" .. expected, records(writer.name)[2], 1, true)
      assert.matches("'w' has elements that are not finite", warning)
    end)

    it("writes an image, or a batch as a grid", function()
      local writer <close> = log.writer(folder)
      local picture = torch.ByteTensor(3, 2, 5):random(0, 255)
      writer:image("one", picture, 1)
      writer:image("many", torch.zeros(5, 1, 4, 4), 1)
      local _, one, many = table.unpack(records(writer.name))
      local png = torch.ByteStorage():string(one:match("\8\2\16\5\24\3\34.-(\137PNG.*)....$"))
      assert.is_true(picture:equal(require("image").decompress(torch.ByteTensor(png), 3, "byte")))
      assert.matches("\8\12\16\18\24\1\34", many, 1, true)
      refuses(
        "with 1 or 3 channels, got a 4x4x3",
        writer.image,
        writer,
        "last",
        torch.ones(4, 4, 3),
        1
      )
    end)

    it("marks a restart in a later file, and leaves the random numbers alone", function()
      local state, first = torch.getRNGState(), log.writer(folder)
      now = now + 0.001
      local second <close> = log.writer(folder, { from = 7 })
      first:close()
      assert.is_true(first.name < second.name)
      assert.matches("\16\7\58\2\8\1", records(second.name)[3], 1, true)
      assert.is_true(state:equal(torch.getRNGState()))
    end)

    it("refuses what it cannot write, and writes no part of it", function()
      local writer = log.writer(folder)
      local values = { good = 1, bad = torch.ones(2) }
      refuses("'bad' to be a number or a tensor of one element", writer.scalars, writer, values, 1)
      refuses("the step to be a whole number from 0, got nil", writer.scalar, writer, "loss", 1)
      refuses("the tag to be a name in UTF-8", writer.scalar, writer, "\xff", 1, 1)
      assert.equal(1, #records(writer.name))
      writer:close()
      refuses("is closed", writer.scalar, writer, "loss", 1, 1)
      refuses("cannot write " .. folder .. "/taken", log.writer, folder .. "/taken/logs")
    end)
  end)
end)
