local api = require("spec.api")
local core = require("gtrun.core")
local support = require("spec.support")

describe("a C module", function()
  for _, target in ipairs(support.targets("all")) do
    it("works in place between queued ops on " .. target.name, function()
      local t = target.tensor({ 1, 2, 3, 4, 5 }):add(1)
      api.reverse(t:narrow(1, 2, 3))
      assert.all_close({ 4, 10, 8, 6, 12 }, t:mul(2))
      api.reverse(target.tensor())
    end)

    it("keeps an address that later ops still write to on " .. target.name, function()
      local t = target.tensor({ 1, 2, 3 })
      local address = api.keep(t)
      t:zero()[1] = 7
      api.reverse(t, address)
      assert.all_close({ 0, 0, 7 }, t)
    end)
  end

  it("follows strides, and makes its result on the operand's device", function()
    local m = torch.range(1, 12):float():view(3, 4)
    assert.all_close({ 2, 7, 12 }, api.diagonal(m:narrow(2, 2, 3):t()))
    core.cuda.set_device(support.deviceCount)
    local far = m:cuda():mul(2)
    core.cuda.set_device(1)
    local diagonal = api.diagonal(far)
    assert.equal(support.deviceCount, diagonal:getDevice())
    assert.all_close({ 2, 12, 22 }, diagonal)
  end)

  it("sees a convolution's output in Torch7's order", function()
    local x, weight = torch.range(1, 4):view(1, 1, 2, 2):cuda(), torch.CudaTensor({ { 1 }, { 10 } })
    local y = core.nn.conv(x.new(), x, weight, nil, 1, 1, 1, 1, 0, 0, 1, 1, 1)
    assert.all_close({ 1, 20 }, api.diagonal(y:view(2, 4)))
  end)

  it("gets an empty tensor for any size of 0, and a Cuda one beside an empty Cuda one", function()
    assert.equal(0, api.new(7, 0, 3, 0):nElement())
    assert.equal("torch.CudaHalfTensor", api.like(torch.CudaHalfTensor()):type())
    assert.same({ 2, 3 }, api.like(torch.IntTensor(2, 3)):size():totable())
  end)

  it("reads zeros from NULL", function()
    assert.same({ 0, 0, 0, 0, 0, 0, 0, 0 }, { api.describe("no tensor") })
    assert.same({ 7, 1, 1, 2, 2, 3, 6, 1 }, { api.describe(torch.CudaTensor(2, 3)) })
  end)

  it("can ask for any floating type", function()
    local half = torch.HalfTensor(1)
    assert.equal(half, api.floating(0, half))
  end)

  it("finds each function of the public headers under a version of the API", function()
    local declared, exported = {}, {}
    for _, name in ipairs({ "gtrun", "embed" }) do
      local header <close> = assert(io.open(("src/include/gtrun/%s.h"):format(name)))
      for symbol in header:read("a"):gmatch("\n%l[%w_]* %*?(gtrun_[%w_]+)%(") do
        declared[symbol] = true
      end
    end
    local symbols <close> =
      assert(io.popen("nm -D " .. support.quote(core.locations.library .. "/libgtrun.so")))
    for symbol in symbols:read("a"):gmatch("(gtrun_[%w_]+)@@GTRUN_API_%d") do
      exported[symbol] = true
    end
    assert.is_true(exported.gtrun_data)
    assert.same(declared, exported)
  end)

  it("gets errors that name the cause", function()
    for text, call in pairs({
      ["expected a torch.FloatTensor as argument 1, got a torch.IntTensor"] = {
        api.diagonal,
        torch.IntTensor(2, 2),
      },
      ["expected a torch.FloatTensor as argument 1, got a table"] = { api.diagonal, {} },
      ["99 is not a gt_dtype"] = { api.new, 99, 0, 1 },
      ["there is no device 70"] = { api.new, 0, 70, 1 },
      ["must not be negative"] = { api.new, 0, 0, -1 },
      ["gtrun_push_beside: expected a tensor, got NULL"] = { api.like, 1 },
      ["expected a floating-point tensor as argument 2"] = { api.floating, -1, torch.IntTensor() },
      ["expected a torch.CudaDoubleTensor as argument 2"] = { api.floating, 1, torch.ones(1) },
      ["GTRUN_CUDA or GTRUN_EITHER, got 2"] = { api.floating, 2, torch.CudaTensor() },
      ["built for version 1000"] = { api.open, 1000 },
    }) do
      assert.error_matches(function()
        call[1](table.unpack(call, 2))
      end, text, 1, true)
    end
  end)
end)
