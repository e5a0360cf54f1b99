local refuses = require("spec.support.refuses")
local tnt = require("torchnet")
require("optim")
require("spec.support")

describe("torchnet", function()
  local function numbers(count)
    return tnt.ListDataset({
      list = torch.range(1, count):long(),
      load = function(i)
        return {
          input = require("torch").Tensor({ i }),
          target = require("torch").Tensor({ 2 * i }),
        }
      end,
    })
  end
  local function inputs(iterator)
    local found = {}
    for sample in iterator() do
      found[#found + 1] = sample.input:view(-1):totable()
    end
    return found
  end

  it("batches by each policy", function()
    assert.same({ { 1, 2 }, { 3 } }, inputs(numbers(3):batch(2):iterator()))
    assert.same({ { 1, 2 } }, inputs(numbers(3):batch(2, "skip-last"):iterator()))
    refuses("3 samples are not whole batches of 2", tnt.BatchDataset, {
      dataset = numbers(3),
      batchsize = 2,
      policy = "divisible-only",
    })
    refuses("index 4 is out of range 1 to 3", tnt.ListDataset.get, numbers(3), 4)
  end)

  it("transforms, filters and shuffles again", function()
    local function add(amount)
      return function(x)
        return x * 2 + amount
      end
    end
    local changed = numbers(2):transform({ input = tnt.transform.compose({ add(1), nil, add(0) }) })
    assert.same({ { 6 }, { 10 } }, inputs(changed:iterator()))
    local late = numbers(3):iterator({
      filter = function(sample)
        return sample.input[1] > 1
      end,
    })
    assert.same({ { 2 }, { 3 } }, inputs(late))
    local shuffled = numbers(20):shuffle():batch(20):iterator()
    local first = inputs(shuffled)[1]
    shuffled:exec("resample")
    assert.are_not.same(first, inputs(shuffled)[1])
    table.sort(first)
    assert.same(torch.range(1, 20):totable(), first)
  end)

  it("loads in threads, in order", function()
    local dataset = numbers(9):batch(2)
    local iterator = tnt.ParallelDatasetIterator({
      nthread = 2,
      closure = function()
        return dataset
      end,
    })
    assert.same({ 5, 5 }, iterator:exec("size"))
    iterator()() -- a loop that is left early must not disturb the next
    assert.same(inputs(dataset:iterator()), inputs(iterator))
    iterator.pool:terminate()
  end)

  for name, options in pairs({
    SGDEngine = { lr = 0.05 },
    OptimEngine = { optimMethod = optim.sgd, config = { learningRate = 0.05 } },
  }) do
    it("trains and tests with " .. name, function()
      local engine, meter, network = tnt[name](), tnt.AverageValueMeter(), nn.Linear(1, 1, false)
      local common = {
        network = network,
        criterion = nn.MSECriterion(),
        iterator = numbers(4):batch(2):iterator(),
      }
      options.maxepoch = 20
      engine:train(require("pl.tablex").merge(options, common, true))
      assert.near(2, network.weight[1][1], 1e-6)
      function engine.hooks.onForwardCriterion(state)
        meter:add(state.network.output:sum())
      end
      engine:test(common)
      assert.all_close({ 10, math.sqrt(32) }, { meter:value() }, 1e-5)
      refuses("there is no hook onStep", function()
        engine.hooks.onStep = print
      end)
    end)
  end

  it("counts errors among the best guesses", function()
    local meter = tnt.ClassErrorMeter({ topk = { 1, 2 } })
    meter:add(torch.Tensor({ { 3, 2, 1 }, { 3, 2, 1 }, { 3, 2, 1 } }), torch.Tensor({ 1, 2, 3 }))
    meter:add(torch.Tensor({ 1, 2, 3 }), torch.Tensor({ 3 }))
    assert.same({ 50, 25 }, meter:value())
    assert.equal(25, meter:value({ k = 2 }))
  end)
end)
