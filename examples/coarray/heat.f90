! Heat spreads over a plate that is shared out in strips of rows, one to each image. Checks that none is lost.
program heat
  implicit none
  integer, parameter :: rows = 64, columns = 256, steps = 200
  real(8), allocatable :: plate(:, :)[:]
  real(8) :: total, hottest
  integer :: me, above, below, step

  me = this_image()
  above = modulo(me - 2, num_images()) + 1
  below = modulo(me, num_images()) + 1
  allocate(plate(0:rows + 1, 0:columns + 1)[*])
  plate = 0
  if (me == 1) plate(1, 1) = 1000

  do step = 1, steps
    plate(1:rows, 0) = plate(1:rows, columns)
    plate(1:rows, columns + 1) = plate(1:rows, 1)
    sync all
    ! A row is not contiguous, but each of these is one operation.
    plate(rows + 1, :)[above] = plate(1, :)
    plate(0, :)[below] = plate(rows, :)
    sync all
    plate(1:rows, 1:columns) = 0.2d0 * (plate(1:rows, 1:columns) &
      + plate(0:rows - 1, 1:columns) + plate(2:rows + 1, 1:columns) &
      + plate(1:rows, 0:columns - 1) + plate(1:rows, 2:columns + 1))
  end do

  total = sum(plate(1:rows, 1:columns))
  hottest = maxval(plate(1:rows, 1:columns))
  call co_sum(total)
  call co_max(hottest)
  if (abs(total - 1000) > 1d-6) error stop 'heat was lost'
  if (me == 1) print '(i0, a, f0.3, a, f0.3)', num_images(), ' images: total ', total, ', hottest ', hottest
end program
