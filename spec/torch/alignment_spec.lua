local support = require("spec.support")

local ROWS, COLUMNS, MARGIN = 130, 64, 160
local COUNT = ROWS * COLUMNS + 5

local function pattern(period)
  return torch.range(1, COUNT + MARGIN):remainder(period)
end

local function part(t, offset, count)
  return t:narrow(1, offset + 1, count or COUNT)
end

-- Runs body(result, source, turn) on doubles and on the target. Its last turn is replayed.
local function agrees(target, body)
  local function run(result, source)
    for turn = 1, 3 do
      body(result, source, turn)
      source:max()
    end
    return result:double()
  end
  local got = run(target.tensor(pattern(13)), target.tensor(pattern(7)))
  assert.equal(0, got:dist(run(pattern(13), pattern(7))))
end

describe("large operands at odd addresses", function()
  for _, target in ipairs(support.targets("all")) do
    if target.cuda then
      it("are read and written whole, and no further, on " .. target.name, function()
        for offset = 0, 15 do
          for _, other in ipairs({ 0, offset, 3 }) do
            agrees(target, function(result, source, turn)
              part(result, offset):add(turn, part(source, other))
            end)
          end
        end
      end)

      it("may slide, be strided or change type, on " .. target.name, function()
        agrees(target, function(result, source, turn)
          part(result, 16 * turn + 1):add(part(source, 32 * turn + 2))
          part(result, 5, COUNT - 40):cmax(part(source, 1, COUNT - 40))
        end)
        agrees(target, function(result, source)
          local rows = part(source, 3, ROWS * COLUMNS):view(ROWS, COLUMNS)
          part(result, 0, ROWS * COLUMNS):add(rows:narrow(1, 1, 1):expandAs(rows))
          part(result, 0, (ROWS - 1) * COLUMNS):add(rows:narrow(1, 2, ROWS - 1))
          local overlapping = part(source, 1):unfold(1, 128, 64):narrow(1, 1, ROWS // 2)
          part(result, 0, ROWS * COLUMNS):add(overlapping)
        end)
        agrees(target, function(result, source)
          local floats = source:type():find("Cuda") and pattern(3):cuda() or pattern(3)
          part(floats, 1):copy(part(source, 2))
          part(result, 3):copy(part(floats, 2))
        end)
        assert.equal(part(pattern(7), 3):sum(), part(target.tensor(pattern(7)), 3):sum())
      end)
    end
  end

  it("keep the positions of their elements", function()
    local t = torch.CudaTensor(COUNT + MARGIN):fill(-1)
    part(t, 3):range(1, COUNT)
    assert.equal(0, part(t, 3):double():dist(torch.range(1, COUNT)))
    assert.same({ -1, -1 }, { t[3], t[COUNT + 4] })
  end)
end)
