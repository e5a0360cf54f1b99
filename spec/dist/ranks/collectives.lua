-- Each collective on each type, against what a rank works out alone.

local common = require("./common")
local gt = require("gt")

local dist, close, refuses = gt.dist, common.close, common.refuses
local rank, ranks = common.rank, common.ranks

-- Small whole numbers, which every type holds and multiplies exactly.
local function valuesOf(owner)
  return torch.range(1, 6 * ranks):mul(owner):add(owner // 2):fmod(3):add(1):view(2 * ranks, 3)
end

local function combined(op)
  local all = {}
  for owner = 1, ranks do
    all[owner] = valuesOf(owner):view(1, -1, 3)
  end
  return (torch[op](torch.cat(all, 1), 1))[1]
end

local function checkClass(class, floating)
  for _, strided in ipairs({ false, true }) do
    local what = class .. (strided and ", strided" or "")
    local function own()
      local values = valuesOf(rank)
      return strided and values:t():contiguous():type(class):t() or values:type(class)
    end
    for _, op in ipairs({ "sum", "prod", "min", "max", floating and "mean" or nil }) do
      local tensor, expected = own(), combined(op)
      local part = dist.reduceScatter(tensor, op)
      close(what .. " reduceScatter " .. op, expected:narrow(1, 2 * rank - 1, 2), part, 0.02)
      close(what .. " source", valuesOf(rank), tensor)
      assert(dist.allReduce(tensor, op) == tensor and part:type() == class)
      close(what .. " allReduce " .. op, expected, tensor, 0.02)
    end
    close(what .. " broadcast", valuesOf(ranks), dist.broadcast(own(), ranks))
    for owner, part in ipairs(dist.allGather(own()):chunk(ranks)) do
      close(what .. " allGather", valuesOf(owner), part)
    end
  end
end

for _, prefix in ipairs({ "torch.", "torch.Cuda" }) do
  for kind in ("Byte Char Short Int Long Half BFloat16 Float Double"):gmatch("%S+") do
    checkClass((prefix .. kind .. "Tensor"):gsub("CudaFloat", "Cuda"), kind:find("[HFD]"))
  end
end

-- Narrow integers wrap, and wide ones keep every bit.
assert(dist.allReduce(torch.ByteTensor(200):fill(200))[77] == 200 * ranks % 256)
assert(dist.allReduce(torch.LongTensor({ (1 << 60) + 1 }))[1] == ((1 << 60) + 1) * ranks)

-- Queued ops come before and after; zeros and channels-last images are only tags until then.
local x = torch.CudaTensor(1000)
for turn = 1, 4 do
  dist.allReduce(x:fill(turn):add(1):mul(2)):add(1):mul(3)
  assert(x[1000] == ((turn + 1) * 2 * ranks + 1) * 3)
  assert(dist.allReduce(x:zero()):add(turn):sum() == 1000 * turn)
end
torch.manualSeed(1)
local convolution, images = nn.SpatialConvolution(4, 8, 3, 3), torch.randn(2, 4, 5, 5)
local expected = convolution:forward(images):clone()
local output = convolution:cuda():forward(images:cuda())
close("images", expected, dist.allGather(output):narrow(1, 2 * ranks - 1, 2), 1e-4)
close("images", expected * ranks, dist.allReduce(convolution:forward(images:cuda())), 1e-4)

-- Results may be given, even over the source.
local both = torch.Tensor({ rank, -rank })
assert(dist.allGather(both, both) == both and both[2 * ranks] == -ranks and both[1] == 1)
close("in place", torch.Tensor({ rank, -rank }) * ranks, dist.reduceScatter(both, both))
for _, name in ipairs({ "allReduce", "broadcast", "allGather", "reduceScatter" }) do
  assert(dist[name](torch.CudaTensor()):dim() == 0)
end

assert(math.type(dist.allReduce(rank)) == "integer" and dist.allReduce(rank, "max") == ranks)
assert(dist.allReduce(rank / 2, "mean") == (ranks + 1) / 4)
assert(dist.mean(rank, rank) == (2 * ranks + 1) / 3)
assert(dist.mean(rank == 1 and 5 or 0 / 0, rank == 1 and 2 or 0) == 5)
for owner, value in ipairs(dist.exchange({ ("x"):rep(rank * 100), torch.ones(rank) })) do
  assert(#value[1] == owner * 100 and value[2]:sum() == owner)
end
dist.barrier()

refuses("expected a tensor, got a table", dist.allReduce, {})
refuses("the ops are sum, mean", dist.allReduce, x, "xor")
refuses("a mean needs a floating type", dist.allReduce, torch.IntTensor(1), "mean")
refuses("root from 1 to " .. ranks, dist.broadcast, x, ranks + 1)
refuses("expected a torch.CudaTensor as the result", dist.allGather, both, x)
refuses("weight of 0 or more", dist.mean, 1, -1)
if ranks > 1 then
  refuses("does not divide among", dist.reduceScatter, torch.ones(ranks + 1))
  local odd = rank == 2
  refuses(
    "rank 2 is at allReduce%(a 3x2 ",
    dist.allReduce,
    odd and torch.ones(3, 2) or torch.ones(2, 3)
  )
  refuses("rank 2 is at allGather%(a 1 torch.Int", dist.allGather, odd and torch.IntTensor(1) or x)
  refuses("rank 2 is at broadcast.*from rank 2", dist.broadcast, x, odd and 2 or 1)
  refuses(
    "rank 2 is at barrier",
    odd and dist.barrier or dist.allReduce,
    table.unpack(odd and {} or { 1 })
  )
  assert(dist.allReduce(1) == ranks) -- and the job goes on
end
common.pass()
