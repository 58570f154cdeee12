! What the tests share: a check, and random numbers that are the same on every image.
module support
  implicit none
  integer :: me, images, next, previous
  integer(8), private :: state = 20240229

contains

  subroutine begin()
    me = this_image()
    images = num_images()
    next = modulo(me, images) + 1
    previous = modulo(me - 2, images) + 1
  end subroutine

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print '(a, i0, 3a, i0)', 'WRONG on image ', me, ': ', what, ', at random state ', state
    error stop 99
  end subroutine

  integer function draw(low, high)
    integer, intent(in) :: low, high
    state = modulo(state * 48271, 2147483647_8)
    draw = low + int(modulo(state / 7, int(high - low + 1, 8)))
  end function

  ! The first, last and stride of a random triplet of `count` subscripts in low:high.
  subroutine draw_triplet(triplet, count, low, high)
    integer, intent(out) :: triplet(3)
    integer, intent(in) :: count, low, high
    triplet(3) = draw(1, (high - low) / max(count - 1, 1))
    triplet(1) = draw(low, high - max(count - 1, 0) * triplet(3))
    triplet(2) = triplet(1) + (count - 1) * triplet(3)
    if (draw(0, 2) == 0) triplet = [triplet(2), triplet(1), -triplet(3)]
  end subroutine

  ! Distinct subscripts in low:high, in random order.
  subroutine draw_vector(vector, count, low, high)
    integer, allocatable, intent(out) :: vector(:)
    integer, intent(in) :: count, low, high
    integer :: pool(low:high), i, j
    pool = [(i, i = low, high)]
    do i = low, high - 1
      j = draw(i, high)
      if (j /= i) pool([i, j]) = pool([j, i])
    end do
    vector = pool(low:low + count - 1)
  end subroutine
end module
