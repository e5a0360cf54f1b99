local gt = require("gt")
local merge = require("pl.tablex").union
local support = require("spec.support")

describe("gt.data.loader", function()
  local opened = {}

  local function open(...)
    local options = {}
    for _, part in ipairs({ ... }) do
      options = merge(options, part)
    end
    opened[#opened + 1] = gt.data.loader(options)
    return opened[#opened]
  end

  after_each(function()
    while opened[1] do
      table.remove(opened):close()
    end
  end)

  -- The first tensor of each of the next batches, as tables.
  local function take(loader, count)
    local batches = {}
    for i = 1, count do
      batches[i] = select(2, loader:next()):totable()
    end
    return batches
  end

  local function problemOf(...)
    local ok, problem = pcall(...)
    assert.is_false(ok)
    return problem
  end

  local TEN = { tensors = { torch.range(1, 10) }, batchSize = 4 }

  for _, target in ipairs(support.targets()) do
    it("gives every sample once an epoch, with its label, as a " .. target.name, function()
      local labels = torch.LongTensor():range(1, 203)
      local rows = labels:byte():view(203, 1, 1):repeatTensor(1, 2, 3)
      local indexType = target.cuda and "torch.CudaLongTensor" or nil
      local loader = open({ tensors = { rows, labels }, batchSize = 2 }, {
        types = { target.type, indexType },
        workers = 2,
      })
      local orders = {}
      for epoch = 1, 4 do -- two groups each, so every buffer is used again
        local seen, last = {}, nil
        for batch, inputs, targets in loader:batches() do
          assert.same(
            { target.type, indexType or "torch.LongTensor" },
            { inputs:type(), targets:type() }
          )
          assert.same(targets:totable(), inputs:select(2, 2):select(2, 3):long():totable())
          table.move(targets:totable(), 1, batch.count, #seen + 1, seen)
          last = batch
        end
        assert.same(
          { epoch = epoch, number = 102, step = 102 * epoch, count = 1, total = 1, weight = 1 },
          last
        )
        assert.same(labels:totable(), torch.LongTensor(seen):sort():totable())
        assert.not_same(orders[epoch - 1] or labels:totable(), seen)
        orders[epoch] = seen
      end
      assert.same({ 102, 5 }, { #loader, loader.epoch })
    end)

    it("crops, flips and normalises into a " .. target.name, function()
      local images = torch.ByteTensor():range(1, 40):view(1, 2, 4, 5):repeatTensor(300, 1, 1, 1)
      local padded, expected = torch.zeros(2, 6, 7), {}
      padded[{ {}, { 2, 5 }, { 2, 6 } }]:copy(images[1])
      padded[1]:csub(1):div(2)
      padded[2]:csub(20):div(4)
      for top = 1, 2 do
        for left = 1, 4 do
          local window = padded:narrow(2, top, 5):narrow(3, left, 4)
          for _, view in ipairs({ window, window:index(3, torch.LongTensor({ 4, 3, 2, 1 })) }) do
            expected[table.concat(view:clone():view(-1):totable(), " ")] = 0
          end
        end
      end
      local loader = open({ tensors = { images }, batchSize = 128, types = { target.type } }, {
        crop = { 5, 4 },
        padding = 1,
        flip = true,
        mean = { 1, 20 },
        std = { 2, 4 },
      })
      for batch, inputs in loader:batches() do
        assert.same({ batch.count, 2, 5, 4 }, inputs:size():totable())
        for _, values in ipairs(inputs:view(batch.count, -1):totable()) do
          local key = table.concat(values, " ")
          expected[key] = assert(expected[key], "not a window of the image") + 1
        end
      end
      for _, count in pairs(expected) do
        assert.is_true(count > 5)
      end
    end)
  end

  it("keeps the order, or drops a short batch, when asked", function()
    local batches = take(open(TEN, { shuffle = false, dropLast = true }), 3)
    assert.same({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 1, 2, 3, 4 } }, batches)
  end)

  it("takes overlapping windows of a sequence", function()
    local windows = torch.range(1, 5):unfold(1, 3, 1)
    local batches = take(open({ tensors = { windows }, batchSize = 2, shuffle = false }), 2)
    assert.same({ { { 1, 2, 3 }, { 2, 3, 4 } }, { { 3, 4, 5 } } }, batches)
  end)

  local NOISY = { size = 9, batchSize = 4, crop = 2, flip = true }
  function NOISY.sample(index)
    return torch.rand(1, 3, 3):add(index), index
  end

  it("depends on the seed, not on the workers, and leaves the script's generator alone", function()
    local state = torch.getRNGState()
    local batches = take(open(NOISY, { workers = 0 }), 7)
    assert.is_true(state:equal(torch.getRNGState()))
    assert.same(batches, take(open(NOISY, { workers = 3 }), 7))
    assert.not_same(batches, take(open(NOISY, { seed = 2 }), 7))
  end)

  it("goes on from any position, with the seed that it had", function()
    local first, second = open(NOISY, { seed = 5 }), open(NOISY)
    local states, batches = {}, {}
    for step = 1, 7 do
      states[step], batches[step] = first:getState(), take(first, 1)[1]
    end
    for step = 6, 1, -1 do
      second:setState(states[step])
      assert.same({ batches[step], batches[step + 1] }, take(second, 2))
      assert.equal(step + 1, second.step)
    end
    assert.matches("position is in 9 samples", problemOf(second.setState, open(TEN), states[1]))
    assert.matches("expected a position", problemOf(second.setState, second, {}))
  end)

  it("gives ranks shares of the same batches, also after their number changes", function()
    local whole = open(NOISY, { batchSize = 7 })
    for _, ranks in ipairs({ 3, 2, 2, 3 }) do
      local state, joined, weight = whole:getState(), {}, 0
      local expected = take(whole, 1)[1]
      for rank = 1, ranks do
        local part = open(NOISY, { batchSize = 7, rank = rank, ranks = ranks, workers = 0 })
        part:setState(state)
        local batch, inputs = part:next()
        weight = weight + batch.weight
        assert.same({ #expected, inputs:size(1) }, { batch.total, batch.count })
        table.move(
          inputs:totable(),
          1,
          batch.count,
          batch.total < ranks and 1 or #joined + 1,
          joined
        )
      end
      assert.same(expected, joined)
      assert.near(#expected, weight, 1e-12)
    end
  end)

  it("gives workers the script's default tensor type", function()
    finally(function()
      torch.setdefaulttensortype("torch.DoubleTensor")
    end)
    torch.setdefaulttensortype("torch.FloatTensor")
    local function sample()
      return torch.ones(2)
    end
    local _, batch = open({ size = 2, batchSize = 2, sample = sample }):next()
    assert.equal("torch.FloatTensor", batch:type())
  end)

  it("takes batches of changing shape from a function, after init", function()
    local loader = open(
      { size = 5, batchSize = 2, shuffle = false, types = { "torch.CudaTensor" } },
      {
        init = function()
          _G.factor = 10
        end,
        batch = function(indices)
          return torch.Tensor(indices[1]):fill(_G.factor * indices:sum())
        end,
      }
    )
    local epoch = { { 30 }, { 70, 70, 70 }, { 50, 50, 50, 50, 50 } }
    for _ = 1, 3 do
      assert.same(epoch, take(loader, 3))
    end
  end)

  it("raises a sample's error at its batch, with the traceback, and keeps its place", function()
    local broken = torch.ones(1)
    local loader = open({ size = 6, batchSize = 2, shuffle = false }, {
      sample = function(index)
        assert(index ~= 4 or broken[1] == 0, "unreadable")
        return index
      end,
    })
    assert.same({ { 1, 2 } }, take(loader, 1))
    assert.matches(
      "sample 4: .*unreadable\nstack traceback:.*data_spec",
      problemOf(loader.next, loader)
    )
    broken:zero()
    assert.same({ { 3, 4 }, { 5, 6 } }, take(loader, 2))
    loader:close()
    assert.matches("has been closed", problemOf(loader.next, loader))
  end)

  local IMAGES = { tensors = { torch.zeros(4, 3, 2, 2) }, batchSize = 2 }
  local function samples(sample)
    return { size = 2, batchSize = 2, shuffle = false, sample = sample }
  end
  for message, parts in pairs({
    ["unknown option 'batchsize'"] = { TEN, { batchsize = 1 } },
    ["batchSize to be a whole number from 1, got 0.5"] = { TEN, { batchSize = 0.5 } },
    ["either 'tensors', or 'size'"] = { TEN, { size = 3 } },
    ["tensor 1 has 2 samples, but tensor 2 has 3"] = {
      TEN,
      { tensors = { torch.ones(2), torch.ones(3) } },
    },
    ["with the key 'labels'"] = { TEN, { tensors = { torch.ones(2), labels = torch.ones(2) } } },
    ["expected CPU tensors"] = { TEN, { tensors = { torch.CudaTensor(2) } } },
    ["class names as 'types', got float"] = { TEN, { types = { "float" } } },
    ["'rank' together with 'ranks'"] = { TEN, { ranks = 2 } },
    ["leaves no batch of 11"] = { TEN, { batchSize = 11, dropLast = true } },
    ["above 0, or a list of such, got {1, 0, 1}"] = { IMAGES, { std = { 1, 0, 1 } } },
    ["a floating type for normalised"] = {
      IMAGES,
      { mean = 1, types = { "torch.CudaByteTensor" } },
    },
    ["mean to be a finite number"] = { IMAGES, { mean = {} } },
    ["in whole numbers from 1, got {2, 2, 2}"] = { IMAGES, { crop = { 2, 2, 2 } } },
    ["'mean' has 2 channels"] = { IMAGES, { mean = { 1, 2 } } },
    ["cannot crop 3x3 from 2x2"] = { IMAGES, { crop = 3 } },
    ["images of channels x height x width"] = { TEN, { flip = true } },
    ["sample 2: it is a 2 torch.DoubleTensor, but sample 1 is a 1 "] = {
      samples(function(index)
        return torch.DoubleTensor(index)
      end),
    },
    ["a CPU tensor or a number as result 2, got nil"] = {
      samples(function()
        return 1, nil
      end),
    },
  }) do
    it("refuses with: " .. message, function()
      local problem = problemOf(function()
        open(table.unpack(parts)):next()
      end)
      assert.matches(message, problem, 1, true)
    end)
  end
end)

describe("a loader that pads", function()
  local function batchOf(options)
    options.size, options.batchSize, options.shuffle = 2, 2, false
    options.sample = options.sample
      or function(index)
        return index, torch.LongTensor(index):fill(index + 1), torch.ones(3 - index, 2)
      end
    local loader <close> = require("gt").data.loader(options)
    return require("pl.tablex").imap(function(column)
      return column:totable()
    end, { select(2, loader:next()) })
  end

  it("fills each result up to the batch's longest, and gives the mask", function()
    assert.same({
      { 1, 2 },
      { { 2, 9 }, { 3, 3 } },
      { { { 1, 1 }, { 1, 1 } }, { { 1, 1 }, { 0, 0 } } },
      { { 1, 0 }, { 1, 1 } },
    }, batchOf({ pad = { [2] = 9, [3] = 0 }, mask = true }))
    local left = batchOf({
      pad = { [2] = -100, [3] = 0 },
      padSide = "left",
      padMultiple = 3,
      types = { [2] = "torch.CudaLongTensor" },
    })
    assert.same({ { -100, -100, 2 }, { -100, 3, 3 } }, left[2])
  end)

  it("names what it cannot pad", function()
    local refuses = require("spec.support.refuses")
    refuses("sample 1: expected a tensor to pad as result 1", batchOf, { pad = { 0 } })
    refuses("sample 2: it is a number and a 2 torch.LongTensor", batchOf, { pad = { [2] = 0 } })
    refuses(
      "'pad' has a value for result 4, but a sample has 3",
      batchOf,
      { pad = { nil, 0, 0, 0 } }
    )
    refuses("need 'pad'", batchOf, { mask = true })
  end)
end)
