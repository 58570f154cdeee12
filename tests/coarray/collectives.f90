! The collective subroutines, against sums and products that each image works out alone.
module collectives
  use support
  implicit none
  type :: matrix
    integer(8) :: cells(2, 2)
  end type
  type :: bag
    integer, allocatable :: numbers(:)
  end type

contains

  subroutine intrinsic_reductions_take_every_type()
    integer :: grid(6, 5), expected(6, 5), i, stat, total
    integer(1) :: tiny
    integer(16) :: vast
    real(16) :: fine
    complex(4) :: pair
    character(3) :: words(2)
    character(2, kind=4) :: wide
    character(40) :: message
    total = images * (images + 1) / 2
    grid = me * reshape([(i, i = 1, 30)], [6, 5])
    expected = grid
    expected(5:1:-2, 2:4) = grid(5:1:-2, 2:4) / me * total
    call co_sum(grid(5:1:-2, 2:4), stat=stat)
    call check(stat == 0 .and. all(grid == expected), 'the sum of a section')
    grid = me
    call co_broadcast(grid(2, :), images)
    call check(all(grid(2, :) == images) .and. all(grid(3:, :) == me), 'the broadcast of a section')
    tiny = int(-me, 1)
    vast = 2_16**100 * me
    fine = 1 + me * 2.0_16**(-100)
    pair = cmplx(me, -1)
    call co_min(tiny)
    call co_max(vast, result_image=images)
    call co_sum(fine)
    call co_sum(pair)
    call check(tiny == -images .and. (me /= images .or. vast == 2_16**100 * images), 'integers')
    call check(fine == images + total * 2.0_16**(-100) .and. pair == cmplx(total, -images), 'real(16) and complex')
    words = ['a' // achar(64 + me) // 'z', 'b' // achar(90 - me) // 'a']
    wide = char(255 + me, 4) // char(1, 4)
    call co_max(words)
    call co_min(wide, stat=stat, errmsg=message)
    call check(all(words == ['a' // achar(64 + images) // 'z', 'bYa']) .and. wide(1:1) == char(256, 4), 'strings')
  end subroutine

  subroutine litter_the_stack()
    integer(8), volatile :: words(500)
    words = 64
  end subroutine

  subroutine share(it)
    type(bag), intent(inout) :: it
    call co_broadcast(it, images)
  end subroutine

  subroutine a_broadcast_takes_allocatable_components()
    type(bag) :: it
    it%numbers = me * [1, 2, 3, 4]
    call litter_the_stack()
    call share(it)
    call check(all(it%numbers == images * [1, 2, 3, 4]), 'the broadcast of a component')
  end subroutine

  ! The product of matrices does not commute.
  subroutine functions_reduce_in_the_order_of_images()
    integer, parameter :: n = 20001
    type(matrix) :: one, expected
    real(8), allocatable :: long(:)
    complex(8) :: pair
    character(4) :: word
    logical :: flag
    integer :: i
    one = matrix_of(me)
    expected = matrix_of(1)
    do i = 2, images
      expected = times(expected, matrix_of(i))
    end do
    call co_reduce(one, times)
    call check(all(one%cells == expected%cells), 'a derived type')
    long = [(real(i * me, 8), i = 1, n)]
    call co_reduce(long, plus)
    call check(all(long == [(real(i, 8) * images * (images + 1) / 2, i = 1, n)]), 'a long array, by value')
    pair = (0, 1)
    word = repeat(achar(96 + me), 4)
    flag = me /= images
    call co_reduce(pair, turn)
    call co_reduce(word, splice)
    call co_reduce(flag, both, result_image=1)
    call check(pair == (0, 1)**images .and. word == 'aa' // repeat(achar(96 + images), 2), 'complex and string')
    call check(me /= 1 .or. .not. flag, 'logical')
  end subroutine

  pure type(matrix) function matrix_of(image)
    integer, intent(in) :: image
    matrix_of%cells = reshape([1, image, 2, 3], [2, 2])
  end function

  pure type(matrix) function times(a, b)
    type(matrix), intent(in) :: a, b
    times%cells = matmul(a%cells, b%cells)
  end function

  pure real(8) function plus(a, b)
    real(8), value :: a, b
    plus = a + b
  end function

  pure complex(8) function turn(a, b)
    complex(8), intent(in) :: a, b
    turn = a * b
  end function

  pure character(4) function splice(a, b)
    character(4), intent(in) :: a, b
    splice = a(1:2) // b(3:4)
  end function

  pure logical function both(a, b)
    logical, intent(in) :: a, b
    both = a .and. b
  end function
end module
